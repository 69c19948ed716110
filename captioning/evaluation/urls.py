from django.urls import path

from captioning.evaluation import views
from datasets.core.navigation import add_tab

add_tab("Evaluation", "leaderboard", group="Models", order=10)

urlpatterns = [
    path("datasets/<slug:slug>/evaluations/", views.leaderboard, name="leaderboard"),
    path("datasets/<slug:slug>/evaluations/compare/", views.compare, name="compare"),
    path("evaluations/<int:evaluation_id>/", views.evaluation_page, name="evaluation"),
    path("evaluations/<int:evaluation_id>/delete/", views.delete_evaluation, name="evaluation-delete"),
]
