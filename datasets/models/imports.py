"""What import and label conversion keep between runs."""

from django.db import models

from datasets.models.dataset import Dataset


class WaitingEntry(models.Model):
    """Captions, labels or a split that were imported before their image."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="waiting", db_index=False)
    file = models.TextField()
    job_id = models.BigIntegerField()  # tells two files of one name apart
    digest = models.CharField(max_length=64)
    entry = models.TextField()  # JSON

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "digest"], name="an_entry_waits_once")]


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
