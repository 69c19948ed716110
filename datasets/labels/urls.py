from django.urls import path

from datasets.core.navigation import add_tab
from datasets.labels import views

add_tab("Labels", "labels", group="Data", order=10)

urlpatterns = [
    path("datasets/<slug:slug>/labels/", views.labels_page, name="labels"),
    path("images/<int:image_id>/labels/", views.save_labels, name="image-labels"),
]
