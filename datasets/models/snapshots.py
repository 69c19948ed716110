from django.db import models

from datasets.models.dataset import Dataset
from datasets.models.users import User


class Snapshot(models.Model):
    """A frozen dataset. Its rows are in a file; datasets.snapshots writes and reads it."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="snapshots")
    number = models.PositiveIntegerField()  # counts from 1 in each dataset
    name = models.CharField(max_length=200, blank=True)
    content_hash = models.CharField(max_length=64)
    counts = models.JSONField(default=dict)  # split: {"images", "captioned", "captions"}
    purged_images = models.PositiveIntegerField(default=0)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["dataset", "number"], name="one_snapshot_a_number")]

    def __str__(self) -> str:
        return f"Snapshot {self.number}" + (f" ({self.name})" if self.name else "")

    @property
    def file_name(self) -> str:
        return f"snapshots/{self.dataset_id}/{self.content_hash}.jsonl.gz"
