from django.urls import path

from captioning.training import occlusion, pages, prompt_pages, try_page
from datasets.navigation import IMAGE_PANELS, add_tab

add_tab("Models", "models", group="Models", order=10)
IMAGE_PANELS.insert(0, "captioning/_occlusion_loader.html")

urlpatterns = [
    path("datasets/<slug:slug>/models/", pages.model_list, name="models"),
    path("datasets/<slug:slug>/models/train/", pages.train_page, name="train"),
    path("datasets/<slug:slug>/models/prompts/", prompt_pages.prompt_sets_page, name="prompt-sets"),
    path("models/<int:model_id>/", pages.model_page, name="model"),
    path("models/<int:model_id>/download/", pages.model_download, name="model-download"),
    path("models/<int:model_id>/keep/", pages.model_keep, name="model-keep"),
    path("models/<int:model_id>/delete/", pages.model_delete, name="model-delete"),
    path("models/<int:model_id>/try/", try_page.try_page, name="model-try"),
    path("images/<int:image_id>/occlusion/", occlusion.occlusion_panel, name="occlusion"),
]
