from django.urls import path

from datasets.models import Role
from datasets.navigation import add_tab
from datasets.review import history_page, queue_pages, team

add_tab("Review", "review", group="Work", order=20, least=Role.REVIEWER)
add_tab("Team", "team", group="Work", order=30, least=Role.REVIEWER)

urlpatterns = [
    path("datasets/<slug:slug>/review/", queue_pages.review, name="review"),
    path("datasets/<slug:slug>/review/flagged/", queue_pages.flagged, name="flagged"),
    path("datasets/<slug:slug>/team/", team.team_page, name="team"),
    path("captions/<int:caption_id>/", history_page.caption_page, name="caption"),
    path("captions/<int:caption_id>/decide/", queue_pages.caption_decision, name="caption-decide"),
    path("images/<int:image_id>/flags/", queue_pages.flag_decision, name="flag-decide"),
]
