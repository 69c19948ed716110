from django.urls import path

from captioning.comparisons import views
from datasets.core.navigation import add_tab
from datasets.models import Role

add_tab("Human judgement", "comparisons", group="Models", order=20)
add_tab("Judge captions", "judge", group="Overview", order=30, min_role=Role.ANNOTATOR)

urlpatterns = [
    path("datasets/<slug:slug>/comparisons/", views.comparisons_page, name="comparisons"),
    path("datasets/<slug:slug>/judge/", views.judge_page, name="judge"),
    path("comparisons/<int:comparison_id>/", views.comparison_page, name="comparison"),
]
