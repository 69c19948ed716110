from django.db import models
from django.utils import timezone

from datasets.models.dataset import Dataset, User
from datasets.models.images import Image


class Comment(models.Model):
    """One message in an image's thread. Show it only through datasets.comments.selectors."""

    class Kind(models.TextChoices):
        COMMENT = "comment"
        FLAG = "flag"
        ANSWER = "answer"  # a reviewer's, to a flag

    image = models.ForeignKey(Image, models.CASCADE, related_name="comments")
    author = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.COMMENT)
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)


class Recipient(models.Model):
    """Puts a comment in someone's inbox."""

    comment = models.ForeignKey(Comment, models.CASCADE, related_name="recipients")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    # The comment mentions them or answers their flag. If not, they have only written in the thread.
    is_addressed = models.BooleanField()


class GuidelineExample(models.Model):
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="examples")
    good = models.TextField(blank=True)
    bad = models.TextField(blank=True)
    reason = models.TextField(blank=True)


class GuidelineVersion(models.Model):
    """The guidelines' text as it once was. It never changes, because captions and snapshots name it."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="guideline_versions", db_index=False)
    number = models.PositiveIntegerField()  # counts from 1 in each dataset
    text = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["dataset", "number"], name="one_guideline_a_number")]


class GuidelineReading(models.Model):
    """The guidelines as one person last read them."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="readings", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    text = models.TextField(blank=True)
    version = models.PositiveIntegerField(null=True)  # of `text`; None if that is older than all versions
    example_ids = models.JSONField(default=list)
    read_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "user"], name="one_reading_a_person")]
