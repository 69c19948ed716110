from django.urls import path

from datasets.core.navigation import add_tab
from datasets.snapshots import views

add_tab("Snapshots", "snapshots", group="Data", order=30)

urlpatterns = [
    path("datasets/<slug:slug>/snapshots/", views.snapshots_page, name="snapshots"),
    path("datasets/<slug:slug>/snapshots/diff/", views.diff_page, name="snapshot-diff"),
]
