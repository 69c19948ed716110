from django.urls import path

from captioning.evaluation.views import evaluation, leaderboard
from datasets.core.navigation import add_tab

add_tab("Evaluation", "leaderboard", group="Models", order=20)

urlpatterns = [
    path("datasets/<slug:slug>/evaluations/", leaderboard.leaderboard, name="leaderboard"),
    path("datasets/<slug:slug>/evaluations/compare/", evaluation.compare, name="compare"),
    path("evaluations/<int:evaluation_id>/", evaluation.evaluation_page, name="evaluation"),
    path("evaluations/<int:evaluation_id>/delete/", evaluation.delete_evaluation, name="evaluation-delete"),
]
