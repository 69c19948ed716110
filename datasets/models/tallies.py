"""Numbers that are kept, so that pages need not read every caption."""

from django.db import models

from datasets.models.captions import Caption
from datasets.models.dataset import Dataset, User


class WorkDay(models.Model):
    """What one person wrote in a dataset on one day. Deleting a caption does not lower it."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="work_days", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    captions = models.IntegerField(default=0)
    seconds = models.FloatField(default=0, db_default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "user", "day"], name="one_tally_a_day")]


class ReviewDay(models.Model):
    """The decisions by and about one person in a dataset on one day. Undoing one does not lower it."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="review_days", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    approvals = models.IntegerField(default=0)  # of their captions
    returns = models.IntegerField(default=0)
    reviews = models.IntegerField(default=0)  # their decisions on other captions
    judgements = models.IntegerField(default=0)  # of pairs in blind comparisons

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["dataset", "user", "day"], name="one_review_tally_a_day")
        ]


class StoredCount(models.Model):
    """The last result of a count that is too slow to repeat for each page. See datasets.core.counts."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="stored_counts", db_index=False)
    name = models.CharField(max_length=50)
    value = models.JSONField()
    counted_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "name"], name="one_count_a_name")]


class CaptionFit(models.Model):
    """How well a version of a caption describes its image: 1 is typical, and 0 is like another image's."""

    POOR = 0.35
    DOUBTFUL = 0.55  # of `confidence`

    caption = models.OneToOneField(Caption, models.CASCADE, primary_key=True, related_name="fit")
    version = models.PositiveIntegerField()
    score = models.FloatField(null=True)  # None if the model cannot tell this dataset's captions apart
    confidence = models.FloatField(
        null=True
    )  # the checker's, that its text is true; None until it is checked
    doubts = models.JSONField(default=list, db_default=[])  # the start and end of its least sure phrases
