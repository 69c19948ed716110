from django.urls import path

from datasets.core.navigation import IMAGE_PANELS, add_tab
from datasets.snapshots import views

add_tab("Snapshots", "snapshots", group="Data", order=30)
IMAGE_PANELS.append("snapshots/_purge.html")

urlpatterns = [
    path("datasets/<slug:slug>/snapshots/", views.snapshots_page, name="snapshots"),
    path("datasets/<slug:slug>/snapshots/diff/", views.diff_page, name="snapshot-diff"),
    path("images/<int:image_id>/purge/", views.purge, name="image-purge"),
]
