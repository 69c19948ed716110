from django.urls import path

from datasets.browse.views import datasets, images
from datasets.core.navigation import add_tab
from datasets.models import Role

add_tab("Overview", "dataset", group="Overview", order=0, min_role=Role.ANNOTATOR)

urlpatterns = [
    path("", datasets.home, name="home"),
    path("demo/", datasets.demo, name="demo"),
    path("datasets/<slug:slug>/", datasets.overview, name="dataset"),
    path("images/<int:image_id>/", images.image_page, name="image"),
    path("images/<int:image_id>/comments/", images.add_comment, name="comment-add"),
    path("images/<int:image_id>/example/", images.add_example, name="example-add"),
    path("images/<int:image_id>/<slug:size>.jpg", images.image_file, name="image-file"),
]
