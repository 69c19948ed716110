from django.db import models
from django.db.models import Q

from datasets.models.captions import Caption
from datasets.models.dataset import Dataset, User
from datasets.models.images import Image


class Claim(models.Model):
    """One caption slot of one image, given to one person for a while."""

    class State(models.TextChoices):
        OPEN = "open"
        SUBMITTED = "submitted"
        SKIPPED = "skipped"
        ENDED = "ended"  # ran out, was given back or was withdrawn; text can still be submitted to it

    class Attention(models.TextChoices):
        SET = "set"
        PASSED = "passed"
        FAILED = "failed"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="claims", db_index=False)
    image = models.ForeignKey(Image, models.CASCADE, related_name="claims")
    user = models.ForeignKey(User, models.PROTECT, related_name="claims", db_index=False)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    # A returned caption keeps its own slot, so the claim that reworks it takes none.
    is_rework = models.BooleanField(default=False)
    caption = models.ForeignKey(Caption, models.CASCADE, null=True, related_name="claims")
    # A copy, so that refreshing suggestions never changes what a person is looking at.
    suggestions = models.JSONField(default=list)
    # It was not taken blind, so its person may have seen suggestions, completions and other captions.
    had_help = models.BooleanField(default=False, db_default=False)
    # An attention check: `decoy` is a caption of the image `decoy_from`, offered as the first suggestion.
    attention = models.CharField(max_length=10, choices=Attention, blank=True, db_default="", default="")
    decoy = models.TextField(blank=True, db_default="", default="")
    decoy_marks = models.JSONField(default=dict, db_default={})  # its `doubts`, `ending` and source
    decoy_from = models.BigIntegerField(null=True)
    answer = models.TextField(blank=True)  # the text as first submitted, or the reason for skipping
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["user", "image"], condition=Q(state="open"), name="one_open_claim"
            )
        ]
        indexes = [
            models.Index(fields=["dataset", "user", "id"], name="claim_by_person"),
            models.Index(fields=["dataset", "expires_at"], condition=Q(state="open"), name="claim_open"),
        ]


class Assignment(models.Model):
    """An image with assignments goes only to those people, ahead of their other work."""

    image = models.ForeignKey(Image, models.CASCADE, related_name="assignments", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="assignments")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["image", "user"], name="one_assignment")]


class Flag(models.Model):
    """An open flag keeps its image out of the queue until a reviewer decides."""

    image = models.ForeignKey(Image, models.CASCADE, related_name="flags")
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    reason = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)
    resolved_at = models.DateTimeField(null=True)
