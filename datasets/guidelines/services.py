"""Adding examples to the guidelines, and recording who has read them."""

from datasets.core.captions import clean_text, one_line
from datasets.guidelines.selectors import guidelines_for
from datasets.models import Dataset, GuidelineExample, GuidelineReading, Image, User
from moco_common.errors import Conflict, MocoError

MAX_EXAMPLES = 50
MAX_REASON_LENGTH = 2000


def add_example(*, image: Image, good: str = "", bad: str = "", reason: str = "") -> GuidelineExample:
    dataset = image.dataset
    if image.split in dataset.blind_splits:
        raise MocoError(
            "This image is captioned blind, so it cannot be an example. Choose one of another split."
        )
    if image.excluded:
        raise MocoError("This image is excluded, so it cannot be an example.")
    if not (good.strip() or bad.strip()):
        raise MocoError("Give a good caption, a bad one, or both.")
    if dataset.examples.count() >= MAX_EXAMPLES:
        raise MocoError(f"The guidelines have {MAX_EXAMPLES} examples, which is the limit. Remove one first.")
    if len(reason) > MAX_REASON_LENGTH:
        raise MocoError(f"The reason has {len(reason):,} characters; the limit is {MAX_REASON_LENGTH:,}.")
    good, bad = (clean_text(text, dataset) if text.strip() else "" for text in (good, bad))
    return dataset.examples.create(image=image, good=good, bad=bad, reason=one_line(reason))


def remove_example(*, dataset: Dataset, example_id: int) -> None:
    dataset.examples.filter(pk=example_id).delete()


def mark_read(*, dataset: Dataset, user: User, version: str) -> None:
    """Record that the user has read the guidelines, provided that `version` is still the current one."""
    guidelines = guidelines_for(dataset, user)
    if version != guidelines.version:
        raise Conflict("The guidelines changed while you were reading. Please read them once more.")
    values = {
        "text": guidelines.text,
        "version": dataset.guidelines_version,
        "example_ids": [example.pk for example in guidelines.examples],
    }
    GuidelineReading.objects.update_or_create(dataset=dataset, user=user, defaults=values)
