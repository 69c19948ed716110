from django.urls import path

from captioning.learning import pages
from datasets.annotation.views import EDITOR_ROUTES
from datasets.models import Role
from datasets.navigation import add_tab

add_tab("Effort", "effort", group="Work", order=40, least=Role.REVIEWER)
add_tab("Learning", "learning", group="Manage", order=10)
EDITOR_ROUTES["steerUrl"] = "api-steer"

urlpatterns = [
    path("datasets/<slug:slug>/learning/", pages.learning_page, name="learning"),
    path("datasets/<slug:slug>/learning/model/", pages.choose_current, name="current-model"),
    path("datasets/<slug:slug>/effort/", pages.effort_page, name="effort"),
    path("api/v1/datasets/<slug:slug>/steer/", pages.Steer.as_view(), name="api-steer"),
]
