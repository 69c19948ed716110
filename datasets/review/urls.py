from django.urls import path

from datasets.core.navigation import add_tab
from datasets.models import Role
from datasets.review.views import history, queue, team

add_tab("Review", "review", group="Review", order=0, min_role=Role.REVIEWER)
add_tab("Team", "team", group="Team", order=0, min_role=Role.REVIEWER)
add_tab("My work", "own-work", group="Overview", order=10, min_role=Role.ANNOTATOR)

urlpatterns = [
    path("datasets/<slug:slug>/my-work/", team.own_work, name="own-work"),
    path("datasets/<slug:slug>/team/<int:user_id>/", team.person_page, name="team-member"),
    path("datasets/<slug:slug>/review/", queue.review, name="review"),
    path("datasets/<slug:slug>/review/flagged/", queue.flagged, name="flagged"),
    path("datasets/<slug:slug>/team/", team.team_page, name="team"),
    path("captions/<int:caption_id>/", history.caption_page, name="caption"),
    path("captions/<int:caption_id>/decide/", queue.caption_decision, name="caption-decide"),
    path("images/<int:image_id>/flags/", queue.flag_decision, name="flag-decide"),
]
