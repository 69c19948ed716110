"""The job that trains a model."""

from typing import Any

from captioning.training.services.models import (
    KEEP_BEST_EPOCH,
    TRAIN,
    ModelParams,
    bind_to_snapshot,
    existing_model,
)
from datasets.snapshots.services import take_snapshot
from worker.context import JobContext


@KEEP_BEST_EPOCH.handler
@TRAIN.handler
def train(job: JobContext, params: ModelParams) -> dict[str, Any]:
    from captioning.training.fitting import fit_model

    model = existing_model(params.model)
    if model.snapshot is None:
        bind_to_snapshot(model, take_snapshot(dataset=model.dataset), job)
        with job.writing():
            model.save(update_fields=["snapshot", "knowledge", "fingerprint"])
    if not model.ready:
        fit_model(model, job, go_on=job.row.kind == TRAIN.name)
    best = model.best_epoch or {}
    validation = {name: best[name] for name in ("epoch", "loss", "CIDEr", "Bleu_4")}
    return {"model": model.pk, "validation": validation, "warnings": model.report["warnings"]}
