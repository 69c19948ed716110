from django.urls import path

from datasets.labels import views
from datasets.navigation import add_tab

add_tab("Labels", "labels", group="Data", order=20)

urlpatterns = [path("datasets/<slug:slug>/labels/", views.labels_page, name="labels")]
