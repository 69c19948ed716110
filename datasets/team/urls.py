from django.urls import path

from datasets.core.navigation import add_tab
from datasets.models import Role
from datasets.team import views

add_tab("Team", "team", group="Team", order=0, min_role=Role.REVIEWER)
add_tab("My work", "own-work", group="Overview", order=10, min_role=Role.ANNOTATOR)

urlpatterns = [
    path("datasets/<slug:slug>/my-work/", views.own_work, name="own-work"),
    path("datasets/<slug:slug>/team/<int:user_id>/", views.person_page, name="team-member"),
    path("datasets/<slug:slug>/team/", views.team_page, name="team"),
]
