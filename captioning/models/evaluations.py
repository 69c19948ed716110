from django.db import models
from django.urls import reverse

from datasets.models import Dataset, Image, Snapshot
from worker.models import Job

FEW_IMAGES = 100  # Below this many, CIDEr is unsteady.


class Evaluation(models.Model):
    """One source of captions scored on one split of a snapshot."""

    class Source(models.TextChoices):
        CAPTIONER = "captioner"
        FILE = "file"
        PEOPLE = "people"  # each reference against the others

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="evaluations")
    snapshot = models.ForeignKey(Snapshot, models.SET_NULL, null=True, related_name="+")
    split = models.CharField(max_length=10)
    source = models.CharField(max_length=10, choices=Source, default=Source.CAPTIONER)
    captioner = models.TextField(blank=True)  # as `--model` names it
    label = models.TextField()
    oracle = models.BooleanField(default=False)
    decoding = models.JSONField(default=dict)
    seed = models.BigIntegerField(null=True)
    scorer_version = models.CharField(max_length=50, blank=True)
    # Scores can be compared only where this is equal. It is blank until the evaluation is finished.
    references_hash = models.CharField(max_length=64, blank=True)
    result = models.JSONField(default=dict)  # what captioning.evaluation.report makes
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.label

    def get_absolute_url(self) -> str:
        return reverse("evaluation", args=[self.pk])

    @property
    def is_finished(self) -> bool:
        return bool(self.references_hash)

    @property
    def unranked_because(self) -> str:
        if self.source == self.Source.PEOPLE:
            return "reference"
        if self.oracle:
            return "oracle"
        if self.result["missing"]:
            return "partial"
        return "saw these images" if self.result["learned_images"] else ""

    @property
    def unlearned_images(self) -> int:
        return self.result["images"] - self.result["learned_images"]


class ScoredImage(models.Model):
    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="images")
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    caption = models.TextField()
    references = models.JSONField()
    statistics = models.JSONField()  # metric: the numbers that add up over images
    score = models.FloatField()  # CIDEr


class Study(models.Model):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="studies")
    name = models.CharField(max_length=30)  # a key of DESIGNS
    preset = models.CharField(max_length=20)
    changes = models.JSONField(default=dict)  # settings that differ from the preset, in every run
    seeds = models.PositiveSmallIntegerField()
    snapshot = models.ForeignKey(Snapshot, models.SET_NULL, null=True, related_name="+")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    result = models.JSONField(default=dict)  # rows, split, images, unavailable
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def get_absolute_url(self) -> str:
        return reverse("study", args=[self.pk])
