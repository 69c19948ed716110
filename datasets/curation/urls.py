from django.urls import path

from datasets.curation import activity_pages, statistics_page
from datasets.models import Role
from datasets.navigation import add_tab

add_tab("Statistics", "statistics", group="Data", order=3, least=Role.REVIEWER)
add_tab("Activity", "activity", group="Data", order=5, least=Role.REVIEWER)

urlpatterns = [
    path("datasets/<slug:slug>/statistics/", statistics_page.statistics_page, name="statistics"),
    path("datasets/<slug:slug>/activity/", activity_pages.activity_log, name="activity"),
    path("activities/<int:activity_id>/undo/", activity_pages.undo_activity, name="activity-undo"),
]
