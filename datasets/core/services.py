"""Creating a dataset and changing its settings."""

from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.text import slugify

from datasets.core import slots
from datasets.models import Dataset, Image, User
from datasets.models.dataset import WORD_LIMITS, Style
from moco_common.errors import MocoError
from moco_common.languages import language_code
from worker.db.connection import refresh_statistics

MIN_CHECK_GAP = 4


@transaction.atomic
def create_dataset(*, name: str, slug: str = "", **fields: object) -> Dataset:
    """Create and return a dataset. Without a slug, an unused one is made from the name."""
    dataset = Dataset(name=name, slug=slug or free_slug(name), **fields)
    try:
        dataset.full_clean()
    except ValidationError as error:
        raise MocoError(f"Cannot create the dataset {slug or name!r}: {' '.join(error.messages)}") from error
    dataset.save()
    _record_guidelines(dataset)
    return dataset


def free_slug(name: str) -> str:
    slug = stem = slugify(name)[:70] or "dataset"
    number = 1
    while Dataset.objects.filter(slug=slug).exists():
        number += 1
        slug = f"{stem}-{number}"
    return slug


@transaction.atomic
def change_settings(*, dataset: Dataset, members: Iterable[User] | None = None, **values: Any) -> None:
    """Save the dataset fields in `values`, and replace its members if they are given."""
    if "language" in values:
        values["language"] = language_code(values["language"])
    limits = values.get("min_words", dataset.min_words), values.get("max_words", dataset.max_words)
    if limits == WORD_LIMITS[Style(dataset.style)]:  # Nobody has chosen them, so they follow the style.
        values["min_words"], values["max_words"] = WORD_LIMITS[Style(values.get("style", dataset.style))]
    if values.get("min_words", dataset.min_words) > values.get("max_words", dataset.max_words):
        raise MocoError("The fewest words cannot be more than the most words.")
    if 0 < values.get("check_every", 0) < MIN_CHECK_GAP:
        raise MocoError(f"Attention checks can come at most once in {MIN_CHECK_GAP} images.")
    stored = Dataset.objects.filter(pk=dataset.pk)
    old = stored.get()
    stored.update(**values)
    dataset.refresh_from_db()
    _pass_on_safeguards(dataset, old)
    _record_guidelines(dataset)
    if members is not None:
        dataset.members.set(members)
    if dataset.captions_per_image != old.captions_per_image:
        slots.recount(dataset.images.all())
        refresh_statistics(Image)


def _pass_on_safeguards(dataset: Dataset, old: Dataset) -> None:
    """A split that becomes blind, or blurring that is turned on, holds for the derived datasets too."""
    newly_blind = [split for split in dataset.blind_splits if split not in old.blind_splits]
    is_newly_blurred = dataset.blur_images and not old.blur_images
    if not (newly_blind or is_newly_blurred):
        return
    for derived in dataset.derived.all():
        blind_splits = list(dict.fromkeys([*derived.blind_splits, *newly_blind]))
        blur_images = derived.blur_images or is_newly_blurred
        change_settings(dataset=derived, blind_splits=blind_splits, blur_images=blur_images)


def _record_guidelines(dataset: Dataset) -> None:
    """Give the guidelines a new number if they now say something else. Spacing does not count."""
    latest = dataset.guideline_versions.first()
    if guideline_lines(dataset.guidelines) != guideline_lines(latest.text if latest else ""):
        dataset.guidelines_version = latest.number + 1 if latest else 1
        dataset.guideline_versions.create(number=dataset.guidelines_version, text=dataset.guidelines)
        dataset.save(update_fields=["guidelines_version"])


def guideline_lines(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]
