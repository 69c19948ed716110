"""The job that trains a model."""

from typing import Any

from captioning.models import TrainedModel
from captioning.training.services.models import bind_to_snapshot
from datasets.snapshots.services import take_snapshot
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.registry import job_kind


def model_of(job: JobContext) -> TrainedModel:
    try:
        return TrainedModel.objects.get(pk=job.params["model"])
    except TrainedModel.DoesNotExist:
        raise MocoError(f"Model {job.params['model']} was deleted.") from None


@job_kind("keep-best-epoch", queue="training")
@job_kind("train", queue="training")
def train(job: JobContext) -> dict[str, Any]:
    from captioning.training.fitting import fit_model

    model = model_of(job)
    if model.snapshot is None:
        bind_to_snapshot(model, take_snapshot(dataset=model.dataset), job)
        with job.writing():
            model.save(update_fields=["snapshot", "knowledge", "fingerprint"])
    if not model.ready:
        fit_model(model, job, go_on=job.row.kind == "train")
    best = model.best_epoch or {}
    validation = {name: best[name] for name in ("epoch", "loss", "CIDEr", "Bleu_4")}
    return {"model": model.pk, "validation": validation, "warnings": model.report["warnings"]}
