from django.urls import path

from datasets.activity import views
from datasets.core.navigation import add_tab
from datasets.models import Role

add_tab("Activity", "activity", group="Images", order=40, min_role=Role.REVIEWER)

urlpatterns = [
    path("datasets/<slug:slug>/activity/", views.activity_log, name="activity"),
    path("activities/<int:activity_id>/undo/", views.undo_activity, name="activity-undo"),
]
