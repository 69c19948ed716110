"""Taking in a model file that was trained elsewhere."""

from django.core.files import File
from django.db import transaction

from captioning.ml.metadata import read_metadata
from captioning.models import TrainedModel
from captioning.training.services.models import CHECK_MODEL, ModelParams, existing_model, start_model_job
from captioning.training.storage import load_stored, local_copy, store
from datasets.demo.scenes import draw_scene
from datasets.models import Dataset, User
from moco_common.errors import MocoError
from worker.context import JobContext


def upload_model(*, dataset: Dataset, file: File, user: User | None = None) -> TrainedModel:
    """The header is checked now. The model is ready once a worker has loaded it and made it write."""
    with local_copy(file) as path:
        config = read_metadata(path).config
        model = TrainedModel(dataset=dataset, method=config.method, values=config.values(), created_by=user)
        model.report["sha256"] = store(model.file_name, path)
    with transaction.atomic():
        model.save()
        start_model_job(model, kind=CHECK_MODEL, verb="Check")
    return model


@CHECK_MODEL.handler
def check_model(job: JobContext, params: ModelParams) -> dict[str, int]:
    row = existing_model(params.model)
    job.progress(0, 0, "Loading the model")
    model = load_stored(row.file_name)
    try:
        model.caption(draw_scene(0).jpeg, guide="a scene" if row.config.is_oracle else "")
    except (ValueError, IndexError, TypeError, RuntimeError) as error:
        raise MocoError(f"The model file is damaged: {error}") from error
    row.report |= {
        "images": len(model.description.learned_hashes),
        "captions": len(model.description.learned_captions),
    }
    row.ready = True
    with job.writing():
        row.save(update_fields=["ready", "report"])
    return {"model": row.pk}
