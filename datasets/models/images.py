import json
import zlib
from functools import cache

from django.db import models
from django.db.models import Q
from django.urls import reverse

from datasets.models.dataset import Dataset, Split


class Batch(models.Model):
    """One import. The images and captions that it added hold its id, and its supplies record the rest."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="batches")
    name = models.TextField()
    job_id = models.BigIntegerField()
    activity_id = models.BigIntegerField(null=True)  # under which it replaced labels
    created_at = models.DateTimeField(auto_now_add=True)
    undone_at = models.DateTimeField(null=True)
    former_target = models.PositiveSmallIntegerField(null=True)  # the captions_per_image that it lowered
    leaving_files = models.JSONField(default=list)  # hashes whose images an undo has deleted


class Image(models.Model):
    BACKGROUND = "is_background"  # in `metadata`, if an import said that the image has no objects

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="images")
    # In a derived dataset, the image that this one is a copy of. See datasets.core.copies.
    source = models.ForeignKey(
        "self", models.CASCADE, null=True, blank=True, related_name="+", db_index=False
    )
    name = models.TextField()  # the imported relative name, in NFC, with forward slashes
    external_id = models.TextField(blank=True)
    sha256 = models.CharField(max_length=64, db_index=True)
    width = models.PositiveIntegerField()  # upright, as people and models see it
    height = models.PositiveIntegerField()
    split = models.CharField(max_length=10, choices=Split, default=Split.UNASSIGNED)
    # The split that imports gave it, so that importing again does not undo a person's move.
    listed_split = models.CharField(max_length=10, choices=Split, blank=True)
    excluded = models.BooleanField(default=False)  # left out of the queue and of snapshots
    metadata = models.JSONField(default=dict, blank=True)  # what an import carries through to exports
    created_at = models.DateTimeField(auto_now_add=True)
    batch_id = models.BigIntegerField(null=True, db_index=True)
    # Boxes to hide, in upright pixels, or None. Read them through datasets.core.redactions.
    redactions = models.JSONField(null=True, blank=True)
    privacy_checked = models.BooleanField(default=False, db_default=False)

    # Both are kept by datasets.core.slots. A new image starts with the dataset's captions_per_image free.
    caption_count = models.IntegerField(default=0)
    free_slots = models.IntegerField()
    # The queue goes by this, then by id. Sorting gives distinct negative numbers, so new images come last.
    queue_position = models.IntegerField(db_default=0, default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "name"], name="one_image_a_name")]
        indexes = [
            models.Index(
                fields=["dataset", "queue_position", "id"], condition=Q(free_slots__gt=0), name="image_queue"
            ),
            models.Index(
                fields=["dataset", "id"], condition=Q(redactions__isnull=False), name="image_redacted"
            ),
            models.Index(
                fields=["dataset", "id"], condition=Q(privacy_checked=True), name="image_privacy_checked"
            ),
            models.Index(fields=["source"], condition=Q(source__isnull=False), name="image_by_source"),
        ]

    def get_absolute_url(self) -> str:
        return reverse("image", args=[self.pk])

    @property
    def thumbnail_url(self) -> str:
        return self.rendition_url("thumb")

    @property
    def view_url(self) -> str:
        return self.rendition_url("view")

    def rendition_url(self, size: str) -> str:
        return rendition_url(self.pk, self.sha256, self.redactions, size)


def rendition_url(image_id: int, sha256: str, redactions: list | None, size: str) -> str:
    # The hash keeps a browser from showing its cached picture for an id that another database used.
    # Releases that made other pixels from deep images used ten characters of it.
    version = sha256[:12]
    if redactions:  # A browser must not show its picture from before they were drawn.
        version += f"-{zlib.crc32(json.dumps(redactions).encode()):x}"
    return f"{_rendition_path(size).format(image_id)}?v={version}"


@cache
def _rendition_path(size: str) -> str:
    """Reversing the route for each image of a list would take a tenth of the request."""
    return reverse("image-file", args=[0, size]).replace("/0/", "/{}/")


class Label(models.Model):
    """A class on an image, with its box in upright pixels if it has one."""

    image = models.ForeignKey(Image, models.CASCADE, related_name="labels")
    name = models.TextField()
    xmin = models.FloatField(null=True, db_column="x_min")  # PostgreSQL reserves xmin and xmax
    ymin = models.FloatField(null=True)
    xmax = models.FloatField(null=True, db_column="x_max")
    ymax = models.FloatField(null=True)
    is_crowd = models.BooleanField(default=False, db_default=False)  # the box is around a group of objects
    batch_id = models.BigIntegerField(null=True)  # only from a batch that has no supplies

    @property
    def box(self) -> list[float] | None:
        corners = [self.xmin, self.ymin, self.xmax, self.ymax]
        return None if self.xmin is None else [corner or 0.0 for corner in corners]


class Attribute(models.Model):
    """A tag on an image, or a named value such as its flight. Only TAG can have several values."""

    TAG = "tag"
    CLIP = "clip"
    CLIP_SECONDS = "clip_seconds"

    image = models.ForeignKey(Image, models.CASCADE, related_name="attributes")
    name = models.TextField()
    value = models.TextField()
    batch_id = models.BigIntegerField(null=True)  # only from a batch that has no supplies

    class Meta:
        indexes = [models.Index(fields=["name", "value"], name="attribute_by_value")]
