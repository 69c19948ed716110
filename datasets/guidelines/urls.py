from django.urls import path

from datasets.core.navigation import add_tab
from datasets.guidelines import views
from datasets.models import Role

add_tab("Guidelines", "guidelines", group="Overview", order=20, min_role=Role.ANNOTATOR)

urlpatterns = [
    path("datasets/<slug:slug>/guidelines/", views.guidelines_page, name="guidelines"),
    path("datasets/<slug:slug>/guidelines/remove/", views.remove_example, name="example-remove"),
]
