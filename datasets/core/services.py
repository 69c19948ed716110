"""Creating a dataset and changing its settings."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.text import slugify

from datasets.core import slots
from datasets.models import Dataset, Image
from moco_common.errors import MocoError
from worker.db.connection import refresh_statistics


@transaction.atomic
def create_dataset(*, name: str, slug: str = "", **fields: object) -> Dataset:
    """Without a slug, a free one is made from the name."""
    dataset = Dataset(name=name, slug=slug or _free_slug(name), **fields)
    try:
        dataset.full_clean()
    except ValidationError as error:
        raise MocoError(f"Cannot create the dataset {slug or name!r}: {' '.join(error.messages)}") from error
    dataset.save()
    return dataset


def _free_slug(name: str) -> str:
    slug = stem = slugify(name)[:70] or "dataset"
    number = 1
    while Dataset.objects.filter(slug=slug).exists():
        number += 1
        slug = f"{stem}-{number}"
    return slug


@transaction.atomic
def change_settings(*, dataset: Dataset, **values: object) -> None:
    stored = Dataset.objects.filter(pk=dataset.pk)
    old_target = stored.get().captions_per_image
    stored.update(**values)
    dataset.refresh_from_db()
    if dataset.captions_per_image != old_target:
        slots.recount(dataset.images.all())
        refresh_statistics(Image)
