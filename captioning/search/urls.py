from django.urls import path

from captioning.search import views
from datasets.core.navigation import add_tab
from datasets.models import Role

add_tab("Map", "map", group="Images", order=10, min_role=Role.REVIEWER)

urlpatterns = [path("datasets/<slug:slug>/map/", views.map_page, name="map")]
