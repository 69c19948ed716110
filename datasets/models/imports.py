"""What import and label conversion keep between runs."""

from django.db import models

from datasets.models.dataset import Dataset
from datasets.models.images import Batch, Image


class WaitingEntry(models.Model):
    """Captions, labels or a split that were imported before their image."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="waiting", db_index=False)
    file = models.TextField()
    job_id = models.BigIntegerField()  # tells two files of one name apart
    later_jobs = models.JSONField(default=list)  # the other imports that brought it
    digest = models.CharField(max_length=64)
    entry = models.TextField()  # JSON

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "digest"], name="an_entry_waits_once")]


class Supply(models.Model):
    """What one batch said about one image, new to the dataset or not. People's edits leave it alone."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="supplies")
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    has_file = models.BooleanField()  # It brought the image itself.
    replaces_labels = models.BooleanField()
    entries = models.TextField()  # JSON: [file, entry] pairs, which can wait again if the image goes
    steps = models.JSONField()  # by field; see datasets.imports.fields


class ClassList(models.Model):
    """The classes that one import listed, so that exports can number them as it did."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="class_lists")
    job_id = models.BigIntegerField()
    categories = models.JSONField()  # [id, name, supercategory] for each class
    created_at = models.DateTimeField(auto_now_add=True)


class UploadedFile(models.Model):
    """A file sent from a browser, kept in storage until it is imported."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="uploads", db_index=False)
    upload = models.UUIDField()
    name = models.TextField()
    stored_as = models.CharField(max_length=200, unique=True)
    size = models.BigIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["dataset", "upload"], name="file_by_upload")]


class LabelWording(models.Model):
    """How a dataset's labels become captions, where it differs from the defaults."""

    dataset = models.OneToOneField(Dataset, models.CASCADE, related_name="+")
    template = models.TextField(blank=True)
    counting = models.BooleanField(default=False)
    names = models.JSONField(default=dict)  # class key: [article, name, plural]
