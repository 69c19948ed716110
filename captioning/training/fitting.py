"""Runs the training loop for a model's row. This imports torch, so only jobs import it."""

import time
from dataclasses import asdict

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage

from captioning.examples import as_examples, training_and_validation
from captioning.ml.devices import pick_device
from captioning.ml.examples import TrainingData
from captioning.ml.model_file import save_model
from captioning.ml.training import SAMPLES, History, Observer, Trainer
from captioning.model_store import scratch_path
from captioning.models import TrainedModel
from worker.context import JobContext

_CURVE_SECONDS = 2


class _RowObserver(Observer):
    def __init__(self, model: TrainedModel, job: JobContext, stage: str) -> None:
        self.model, self.job, self.stage = model, job, stage
        self.shown_at = 0.0

    def stepped(self, history: History) -> None:
        new_epoch = len(history.epochs) != len(self.model.history.get("epochs", []))
        if new_epoch or time.monotonic() - self.shown_at > _CURVE_SECONDS:
            self.shown_at = time.monotonic()
            self.save(history)
        self.job.progress(history.step, history.steps, self.stage)

    def note(self, message: str) -> None:
        self.job.log(message)

    def save(self, history: History) -> None:
        self.model.history = asdict(history)
        with self.job.writing():
            self.model.save(update_fields=["history", "report", "ready"])


def fit_model(
    model: TrainedModel, job: JobContext, stage: str = "Training steps", *, go_on: bool = True
) -> None:
    """Without `go_on`, the best epoch that a stopped run reached becomes its model."""
    assert model.snapshot
    config, device = model.config, pick_device(settings.MOCO_DEVICE)
    training, validation = (
        as_examples(each, job, config.encoder) for each in training_and_validation(model.snapshot)
    )
    job.progress(0, 0, "Loading weights and encoding captions")
    observer = _RowObserver(model, job, stage)
    trainer = Trainer(
        config, TrainingData(training, validation, model.prompts), device, model.checkpoint_path, observer
    )
    size = {"images": len(training), "captions": len(training.texts)}
    model.report = {
        **size,
        "validation_images": len(validation),
        "sample_hashes": validation.hashes[:SAMPLES],
        "device": f"{device}, {str(trainer.network.dtype).removeprefix('torch.')}",
        "operations": config.operations(**size, words=sum(len(text.split()) + 1 for text in training.texts)),
        "warnings": [warning] if (warning := config.warmup_warning(trainer.history.steps)) else [],
    }
    network = trainer.run() if go_on else trainer.best_so_far()
    model.report |= network.report(validation)
    with scratch_path() as path:
        save_model(path, network, training)
        observer.save(trainer.history)  # An attempt that has been replaced stops here.
        with path.open("rb") as file:
            default_storage.save(model.file_name, File(file))
    model.ready = True
    observer.save(trainer.history)
    model.remove_checkpoint()
