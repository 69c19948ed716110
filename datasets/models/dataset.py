from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse

from datasets.models.users import User


class Split(models.TextChoices):
    TRAIN = "train", "train"
    VAL = "val", "val"
    TEST = "test", "test"
    UNASSIGNED = "unassigned", "unassigned"


LEARNING_SPLITS = (Split.TRAIN, Split.UNASSIGNED)  # teams caption first and split later


class QueueOrder(models.TextChoices):
    IMPORTED = "imported", "As imported"
    RANDOM = "random", "Random"
    VARIED = "varied", "Most varied first"
    UNSURE = "unsure", "Least confident first"


def default_blind_splits() -> list[str]:
    return [Split.TEST.value]


class Dataset(models.Model):
    slug = models.SlugField(max_length=80, unique=True)
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    synthetic = models.BooleanField(default=False)
    members = models.ManyToManyField(User, related_name="datasets", blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    # Call slots.recount() on every image after changing this.
    captions_per_image = models.PositiveSmallIntegerField(
        default=5, validators=[MinValueValidator(1), MaxValueValidator(100)]
    )
    distinct_authors = models.BooleanField(default=True)
    claim_minutes = models.PositiveSmallIntegerField(default=15, validators=[MinValueValidator(1)])
    blind_splits = models.JSONField(default=default_blind_splits, blank=True)
    review_percent = models.PositiveSmallIntegerField(default=0, validators=[MaxValueValidator(100)])
    queue_order = models.CharField(max_length=20, choices=QueueOrder, default=QueueOrder.IMPORTED)
    queue_sorted_at = models.DateTimeField(null=True, blank=True)

    guidelines = models.TextField(blank=True)
    glossary = models.TextField(blank=True)
    min_words = models.PositiveSmallIntegerField(default=4)
    max_words = models.PositiveSmallIntegerField(default=40)
    check_spelling = models.BooleanField(default=True)
    blur_images = models.BooleanField(default=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("dataset", args=[self.slug])

    def has_captions_in(self, split: str) -> bool:
        return self.images.filter(split=split, excluded=False, caption_count__gt=0).exists()
