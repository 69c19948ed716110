from django.db import models
from django.urls import reverse
from django.utils import timezone

from datasets.models import Dataset, Image, Snapshot, User
from worker.models import Job


class Comparison(models.Model):
    """A blind comparison: people judge the captions of two or more captioners on a sample of a split."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="comparisons")
    split = models.CharField(max_length=10)
    captioners = models.JSONField()  # each has a `name` and a `label`
    sample_size = models.PositiveIntegerField()
    raters = models.PositiveSmallIntegerField()  # how many people should judge each pair
    snapshot = models.ForeignKey(Snapshot, models.SET_NULL, null=True, related_name="+")
    warnings = models.JSONField(default=list)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    is_ready = models.BooleanField(default=False)  # Its pairs have been made.
    is_open = models.BooleanField(default=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return " against ".join(captioner["label"] for captioner in self.captioners)

    def get_absolute_url(self) -> str:
        return reverse("comparison", args=[self.pk])


class Pair(models.Model):
    """Two captioners' captions of one image. `first` and `second` are places in the comparison's list."""

    comparison = models.ForeignKey(Comparison, models.CASCADE, related_name="pairs")
    image = models.ForeignKey(Image, models.CASCADE, related_name="+")
    first = models.PositiveSmallIntegerField()
    second = models.PositiveSmallIntegerField()
    first_text = models.TextField()
    second_text = models.TextField()
    # The ids of other images' captions, where a captioner borrowed its text.
    first_source = models.BigIntegerField(null=True)
    second_source = models.BigIntegerField(null=True)
    author_id = models.BigIntegerField(null=True)  # of the human reference, who does not judge it


class Judgement(models.Model):
    class Winner(models.TextChoices):
        FIRST = "first"
        SECOND = "second"
        TIE = "tie"

    pair = models.ForeignKey(Pair, models.CASCADE, related_name="judgements", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    winner = models.CharField(max_length=10, choices=Winner)
    first_is_false = models.BooleanField(default=False)
    second_is_false = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pair", "user"], name="one_judgement_a_person")]
