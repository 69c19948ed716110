from django.urls import path

from datasets.core.navigation import add_tab
from datasets.grid import views
from datasets.models import Role

add_tab("Images", "images", group="Images", order=0, min_role=Role.ANNOTATOR)

urlpatterns = [
    path("datasets/<slug:slug>/images/", views.image_grid, name="images"),
    path("datasets/<slug:slug>/images/selection/", views.open_selection, name="images-selection"),
]
