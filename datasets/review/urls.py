from django.urls import path

from datasets.core.navigation import add_tab
from datasets.models import Role
from datasets.review.views import history, queue

add_tab("Review", "review", group="Review", order=0, min_role=Role.REVIEWER)

urlpatterns = [
    path("datasets/<slug:slug>/review/", queue.review, name="review"),
    path("datasets/<slug:slug>/review/flagged/", queue.flagged, name="flagged"),
    path("captions/<int:caption_id>/", history.caption_page, name="caption"),
    path("captions/<int:caption_id>/decide/", queue.caption_decision, name="caption-decide"),
    path("images/<int:image_id>/flags/", queue.flag_decision, name="flag-decide"),
]
