"""The captions that a model can learn from."""

from django.db.models import QuerySet

from captioning.training.data import require_enough_images
from datasets.models import Caption, Dataset
from datasets.models.dataset import LEARNING_SPLITS


def training_captions(dataset: Dataset) -> QuerySet[Caption]:
    images = dataset.images.filter(excluded=False, split__in=LEARNING_SPLITS)
    return Caption.objects.filter(status__in=Caption.LIVE, image__in=images)


def require_training_images(dataset: Dataset) -> int:
    """Returns how many different captioned images a model can learn from."""
    count = training_captions(dataset).values("image__sha256").distinct().count()
    require_enough_images(count)
    return count
