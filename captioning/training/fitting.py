"""Runs the training loop for a model's row. This imports torch, so only jobs import it."""

import time
from dataclasses import asdict
from functools import partial

from django.conf import settings

from captioning.embeddings.services import text_vectors
from captioning.ml.caption_trainer import SAMPLES, CaptionTrainer
from captioning.ml.data import TrainingData
from captioning.ml.devices import pick_device
from captioning.ml.model_file import save_model
from captioning.ml.training.trainer import Callback, History
from captioning.models import TrainedModel
from captioning.training.data import as_examples, labels_outside_test, training_and_validation
from captioning.training.storage import scratch_path, store
from worker.context import JobContext

_CURVE_SECONDS = 2


class _ProgressCallback(Callback):
    def __init__(self, model: TrainedModel, job: JobContext, stage: str) -> None:
        self.model = model
        self.job = job
        self.stage = stage
        self.shown_place = ("", 0)
        self.shown_at = 0.0

    def on_step(self, history: History) -> None:
        place = history.stage, len(history.epochs)
        if place != self.shown_place or time.monotonic() - self.shown_at > _CURVE_SECONDS:
            self.shown_place = place
            self.shown_at = time.monotonic()
            self.save(history)
        stage = f"{self.stage} ({history.stage})" if history.stage else self.stage
        self.job.progress(history.step, history.steps, stage)

    def should_pause(self) -> bool:
        return self.job.should_yield()

    def on_pause(self) -> None:
        self.job.requeue()

    def reading(self, done: int, images: int) -> None:
        self.job.progress(done, images, "Reading images")

    def note(self, message: str) -> None:
        self.job.log(message)

    def save(self, history: History) -> None:
        if history.stage:
            self.model.report.setdefault("stages", {})[history.stage] = asdict(history)
        else:
            self.model.history = asdict(history)
        with self.job.writing():
            self.model.save(update_fields=["history", "report", "ready"])


def fit_model(
    model: TrainedModel, job: JobContext, stage: str = "Training steps", *, go_on: bool = True
) -> None:
    """Without `go_on`, the best epoch that a stopped run reached becomes its model."""
    assert model.snapshot
    config = model.config
    device = pick_device(settings.MOCO_DEVICE)
    training, validation = (
        as_examples(images, job, config.encoder)
        for images in training_and_validation(model.snapshot, *config.image_limits)
    )
    size = {"images": len(training), "captions": len(training.texts)}
    model.report = {
        **size,
        "validation_images": len(validation),
        "sample_hashes": validation.hashes[:SAMPLES],
        "operations": config.operations(**size, words=sum(len(text.split()) + 1 for text in training.texts)),
    }
    job.progress(0, 0, "Loading weights and encoding captions")
    data = TrainingData(
        training,
        validation,
        partial(text_vectors, job=job),
        model.prompts,
        labels_outside_test(model.snapshot),
        model.knowledge,
    )
    callback = _ProgressCallback(model, job, stage)
    trainer = CaptionTrainer(config, data, device, model.checkpoint_path, callback)
    model.report |= {
        "device": f"{device}, {str(trainer.network.dtype).removeprefix('torch.')}",
        "warnings": [warning] if (warning := config.warning(size["captions"])) else [],
    }
    network = trainer.run() if go_on else trainer.best_so_far()
    model.report |= network.report(validation)
    with scratch_path() as path:
        save_model(path, network, training)
        callback.save(trainer.history)  # An attempt that has been replaced stops here.
        model.report["sha256"] = store(model.file_name, path)
    model.ready = True
    callback.save(trainer.history)
    model.remove_checkpoint()
