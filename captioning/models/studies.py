from django.db import models
from django.urls import reverse

from captioning.studies.designs import DESIGNS, Design, Variant
from datasets.models import Dataset, Snapshot
from worker.models import Job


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

    @property
    def design(self) -> Design:
        return DESIGNS[self.name]

    @property
    def variants(self) -> list[Variant]:
        return self.design.rows(self.preset, self.changes)
