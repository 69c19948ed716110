from django.urls import path

from captioning.training.views import models, occlusion, preview, prompt_sets
from datasets.core.navigation import IMAGE_PANELS, add_tab

add_tab("Models", "models", group="Models", order=0)
IMAGE_PANELS.insert(0, "training/_occlusion_loader.html")

urlpatterns = [
    path("datasets/<slug:slug>/models/", models.model_list, name="models"),
    path("datasets/<slug:slug>/models/train/", models.train_page, name="train"),
    path("datasets/<slug:slug>/models/prompts/", prompt_sets.prompt_sets_page, name="prompt-sets"),
    path("models/<int:model_id>/", models.model_page, name="model"),
    path("models/<int:model_id>/download/", models.model_download, name="model-download"),
    path("models/<int:model_id>/adapter/", models.model_adapter, name="model-adapter"),
    path("models/<int:model_id>/keep/", models.model_keep, name="model-keep"),
    path("models/<int:model_id>/delete/", models.model_delete, name="model-delete"),
    path("models/<int:model_id>/try/", preview.try_page, name="model-try"),
    path("images/<int:image_id>/occlusion/", occlusion.occlusion_panel, name="occlusion"),
]
