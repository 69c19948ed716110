from django.urls import path

from datasets.core.navigation import add_tab
from datasets.curation import views
from datasets.models import Role

add_tab("Statistics", "statistics", group="Images", order=20, min_role=Role.REVIEWER)
add_tab("Activity", "activity", group="Images", order=40, min_role=Role.REVIEWER)

urlpatterns = [
    path("datasets/<slug:slug>/statistics/", views.statistics_page, name="statistics"),
    path("datasets/<slug:slug>/activity/", views.activity_log, name="activity"),
    path("activities/<int:activity_id>/undo/", views.undo_activity, name="activity-undo"),
]
