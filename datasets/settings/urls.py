from django.urls import path

from datasets.core.navigation import add_tab
from datasets.settings import views

add_tab("Settings", "dataset-settings", group="Settings", order=0)

urlpatterns = [
    path("datasets/<slug:slug>/settings/", views.settings, name="dataset-settings"),
]
