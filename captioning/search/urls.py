from django.urls import path

from captioning.search import pages
from datasets.models import Role
from datasets.navigation import add_tab

add_tab("Map", "map", group="Data", order=2, least=Role.REVIEWER)

urlpatterns = [path("datasets/<slug:slug>/map/", pages.map_page, name="map")]
