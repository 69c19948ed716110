from django.urls import path

from datasets.core.navigation import add_tab
from datasets.releases import views

add_tab("Releases", "releases", group="Data", order=35)

urlpatterns = [
    path("datasets/<slug:slug>/releases/", views.releases_page, name="releases"),
]
