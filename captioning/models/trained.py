import uuid
from pathlib import Path

from django.conf import settings
from django.db import models
from django.urls import reverse

from captioning.ml.config import TrainingConfig
from captioning.ml.registry import method_named
from captioning.models.evaluations import FEW_IMAGES
from datasets.models import Dataset, Snapshot, User
from worker.models import Job


class TrainedModel(models.Model):
    """A training run and the model that it ends in, or an uploaded model."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="trained_models")
    key = models.UUIDField(default=uuid.uuid4)  # names its file
    method = models.CharField(max_length=30)
    preset = models.CharField(max_length=20, blank=True)  # blank for an upload
    values = models.JSONField()  # every setting
    prompts = models.JSONField(default=list)  # a copy, so that editing a prompt set changes no run
    knowledge = models.JSONField(default=dict)  # a copy of the store, for the same reason
    snapshot = models.ForeignKey(Snapshot, models.SET_NULL, null=True, related_name="+")
    fingerprint = models.CharField(max_length=64, blank=True)  # equal for runs with equal data and settings
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    ready = models.BooleanField(default=False)
    history = models.JSONField(default=dict)  # captioning.ml.training.trainer.History
    report = models.JSONField(default=dict)  # what the model's page shows besides
    for_study = models.BooleanField(default=False)  # listed on its study's page only
    study_captions = models.JSONField(default=dict)  # split: what it wrote for a study
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        oracle = ", oracle" if self.config.is_oracle else ""
        return f"Model {self.pk}: {method_named(self.method).label} ({self.preset or 'uploaded'}{oracle})"

    def get_absolute_url(self) -> str:
        return reverse("model", args=[self.pk])

    @property
    def config(self) -> TrainingConfig:
        return method_named(self.method).config.parse(self.method, self.values)

    @property
    def file_name(self) -> str:
        return f"models/{self.key}.safetensors"

    @property
    def checkpoint_path(self) -> Path:
        """Named by fingerprint, so that starting the same run again carries on from it."""
        return settings.MOCO_DATA_DIR / "checkpoints" / f"{self.fingerprint}.safetensors"

    def remove_checkpoint(self) -> None:
        """Remove it, with any half-written ones, unless an equal run that has not finished still needs it."""
        equal_runs = TrainedModel.objects.filter(fingerprint=self.fingerprint, ready=False)
        if equal_runs.exclude(pk=self.pk).exists():
            return
        for path in self.checkpoint_path.parent.glob(f"{self.checkpoint_path.name}*"):
            path.unlink(missing_ok=True)

    @property
    def best_epoch(self) -> dict | None:
        number = self.history.get("best_epoch")
        return self.history["epochs"][number - 1] if number else None

    @property
    def has_few_validation_images(self) -> bool:
        return self.report.get("validation_images", 0) < FEW_IMAGES

    @property
    def training_seconds(self) -> float:
        return sum(
            stage.get("seconds", 0) for stage in (self.history, *self.report.get("stages", {}).values())
        )

    @property
    def can_keep_best_epoch(self) -> bool:
        """A study's runs are compared as equals, so none may be cut short."""
        stopped = self.job is not None and self.job.can_retry
        return stopped and self.best_epoch is not None and not (self.ready or self.for_study)


def finished_models(dataset: Dataset) -> models.QuerySet[TrainedModel]:
    """Those that people can choose, newest first, without their bulky fields."""
    return dataset.trained_models.filter(ready=True, for_study=False).defer("history", "report", "knowledge")


class PromptSet(models.Model):
    """Sentences that span MAE's subspace."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="prompt_sets")
    name = models.SlugField(max_length=60)
    prompts = models.JSONField(default=list)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["dataset", "name"], name="one_prompt_set_a_name")]
