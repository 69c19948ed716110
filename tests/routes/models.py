from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from captioning.training.services.models import draft_run
from tests.routes import FORM, POST, Route, image, slug


def model(world):
    row = draft_run(world.dataset, "clipcap", "quick", {})
    row.save()
    default_storage.save(row.file_name, ContentFile(b"weights"))
    return [row.pk]


def study(world):
    return [world.dataset.studies.create(name="baselines", preset="quick", seeds=1).pk]


ROUTES = [
    Route("precaption", "admin", slug, FORM),
    Route("models", "admin", slug, FORM),
    Route("train", "admin", slug, FORM),
    Route("prompt-sets", "admin", slug, FORM),
    Route("model", "admin", model),
    Route("model-download", "admin", model),
    Route("model-adapter", "admin", model),
    Route("model-keep", "admin", model, POST),
    Route("model-delete", "admin", model, POST),
    Route("model-try", "admin", model, FORM),
    Route("occlusion", "admin", image, FORM),
    Route("knowledge", "admin", slug, FORM),
    Route("knowledge-fill", "admin", slug, POST),
    Route("knowledge-download", "admin", slug),
    Route("knowledge-labels", "annotator", slug),
    Route("studies", "admin", slug, FORM),
    Route("study", "admin", study),
]
