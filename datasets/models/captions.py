from django.db import models
from django.utils import timezone

from datasets.models.dataset import User
from datasets.models.images import Image


class Origin(models.TextChoices):
    IMPORTED = "imported", "imported"
    TEMPLATE = "template", "template"
    TYPED = "typed", "typed"
    ACCEPTED = "suggestion_accepted", "suggestion accepted"
    EDITED = "suggestion_edited", "suggestion edited"


# What snapshots call a template caption that a person has rewritten. Its row stays TEMPLATE.
TEMPLATE_EDITED = "template_edited"


class Status(models.TextChoices):
    SUBMITTED = "submitted", "submitted"
    APPROVED = "approved", "approved"
    RETURNED = "returned", "returned"
    LATE = "late", "late"  # its slot was gone when it arrived; it waits for a reviewer
    DELETED = "deleted", "deleted"


class CaptionState(models.Model):
    """The fields of one version of a caption, with who made it and when."""

    version = models.PositiveIntegerField(default=1)
    text = models.TextField()
    status = models.CharField(max_length=10, choices=Status, default=Status.SUBMITTED)
    note = models.TextField(blank=True)
    changed_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True


class Caption(CaptionState):
    """Holds its latest version; earlier ones are Revisions. Change it through datasets.core.captions."""

    Status = Status
    LIVE = (Status.SUBMITTED, Status.APPROVED)  # what counts as the dataset's content

    image = models.ForeignKey(Image, models.CASCADE, related_name="captions")
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="captions", db_index=False)
    origin = models.CharField(max_length=20, choices=Origin)
    external_id = models.TextField(blank=True)
    suggestion_text = models.TextField(blank=True)
    suggestion_model = models.TextField(blank=True)
    seconds = models.FloatField(null=True)  # the author's working time
    created_at = models.DateTimeField(default=timezone.now)
    batch_id = models.BigIntegerField(null=True)
    # The number of the guidelines that its author had read. 0 if there were none, and None if unknown.
    guidelines_version = models.PositiveIntegerField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["author", "status"],
                condition=models.Q(author__isnull=False),
                name="caption_by_author",
            ),
            models.Index(
                fields=["changed_at"], condition=models.Q(status="returned"), name="caption_returned"
            ),
            models.Index(
                fields=["guidelines_version", "image"],
                condition=models.Q(guidelines_version__isnull=False),
                name="caption_by_guidelines",
            ),
        ]


class Revision(CaptionState):
    caption = models.ForeignKey(Caption, models.CASCADE, related_name="revisions", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["caption", "version"], name="one_revision_a_version")]
