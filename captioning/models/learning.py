from django.core.validators import MinValueValidator
from django.db import models

from captioning.models.trained import TrainedModel
from datasets.models import Dataset, User


class Learning(models.Model):
    """How a dataset's suggestions are made, and how far they have kept up with its captions."""

    dataset = models.OneToOneField(Dataset, models.CASCADE, related_name="+")
    refresh = models.BooleanField(default=True)
    retrain = models.BooleanField(default=False)
    blip_model = models.CharField(max_length=500, default="Salesforce/blip-image-captioning-base")
    detector_model = models.CharField(max_length=500, default="facebook/detr-resnet-50")
    endpoint_url = models.CharField(max_length=500, blank=True)
    endpoint_model = models.CharField(max_length=200, blank=True)
    endpoint_key = models.CharField(max_length=500, blank=True)
    endpoint_per_minute = models.PositiveSmallIntegerField(default=60, validators=[MinValueValidator(1)])

    caught_up_with = models.CharField(max_length=64, blank=True)  # a digest of the dataset's state
    sorted_as = models.CharField(max_length=20, default="imported")
    retrained_at_captions = models.PositiveIntegerField(default=0)

    @classmethod
    def of(cls, dataset: Dataset) -> "Learning":
        """Unsaved, with the defaults, until something is set."""
        return cls.objects.filter(dataset=dataset).first() or cls(dataset=dataset)

    @classmethod
    def change(cls, dataset: Dataset, **values: object) -> None:
        cls.objects.update_or_create(dataset=dataset, defaults=values)


class Verdict(models.Model):
    """Whether a model became the dataset's current one. The newest that says so names the current model."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="verdicts")
    model = models.ForeignKey(
        TrainedModel, models.CASCADE, null=True, related_name="verdicts"
    )  # None: no model
    promoted = models.BooleanField()
    reason = models.TextField()
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
