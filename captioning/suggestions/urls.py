from django.urls import path

from captioning.suggestions import views
from datasets.core.navigation import add_tab
from datasets.models import Role

add_tab("Suggestions", "suggestions", group="Suggestions", order=0, min_role=Role.REVIEWER)

urlpatterns = [
    path("datasets/<slug:slug>/suggestions/", views.suggestions_page, name="suggestions"),
    path("datasets/<slug:slug>/precaption/", views.precaption, name="precaption"),
    path("datasets/<slug:slug>/learning/", views.learning, name="learning"),
    path("datasets/<slug:slug>/learning/model/", views.choose_current, name="current-model"),
    path("datasets/<slug:slug>/learning/compare/", views.compare_models, name="compare-models"),
    path("datasets/<slug:slug>/effort/", views.replay, name="effort"),
]
