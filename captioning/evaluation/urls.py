from django.urls import path

from captioning.evaluation import leaderboard, pages
from datasets.navigation import add_tab

add_tab("Evaluation", "leaderboard", group="Models", order=20)

urlpatterns = [
    path("datasets/<slug:slug>/evaluations/", leaderboard.leaderboard, name="leaderboard"),
    path("datasets/<slug:slug>/evaluations/compare/", pages.compare, name="compare"),
    path("evaluations/<int:evaluation_id>/", pages.evaluation_page, name="evaluation"),
    path("evaluations/<int:evaluation_id>/delete/", pages.delete_evaluation, name="evaluation-delete"),
]
