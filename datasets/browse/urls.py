from django.urls import path

from datasets.browse import api, bulk_pages, dataset_pages, grid, image_pages
from datasets.models import Role
from datasets.navigation import add_tab

add_tab("Overview", "dataset", group="Work", order=0, least=Role.ANNOTATOR)
add_tab("Images", "images", group="Data", order=0, least=Role.ANNOTATOR)
add_tab("Settings", "dataset-settings", group="Manage", order=90)

urlpatterns = [
    path("", dataset_pages.home, name="home"),
    path("demo/", dataset_pages.demo, name="demo"),
    path("datasets/<slug:slug>/", dataset_pages.overview, name="dataset"),
    path("datasets/<slug:slug>/settings/", dataset_pages.settings, name="dataset-settings"),
    path("datasets/<slug:slug>/delete/", dataset_pages.delete, name="dataset-delete"),
    path("datasets/<slug:slug>/images/", grid.image_grid, name="images"),
    path("datasets/<slug:slug>/images/bulk/", bulk_pages.bulk_action, name="images-bulk"),
    path("images/<int:image_id>/", image_pages.image_page, name="image"),
    path("images/<int:image_id>/<slug:size>.jpg", image_pages.image_file, name="image-file"),
    path("api/v1/datasets/", api.DatasetList.as_view(), name="api-datasets"),
    path("api/v1/datasets/<slug:slug>/images/", api.ImageList.as_view(), name="api-images"),
]
