from django.urls import path

from datasets.core.navigation import IMAGE_PANELS
from datasets.deletion import views

IMAGE_PANELS.append("deletion/_purge.html")

urlpatterns = [
    path("datasets/<slug:slug>/delete/", views.delete, name="dataset-delete"),
    path("images/<int:image_id>/purge/", views.purge, name="image-purge"),
]
