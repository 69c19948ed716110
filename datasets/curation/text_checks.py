"""The audit's checks on captions that need no model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import regex
from django.template.defaultfilters import pluralize

from datasets.core.captions import dedupe_key
from datasets.curation.services.findings import CaptionRow, FindingDraft, Kind
from datasets.models import Dataset, Split

_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")


def repeated_captions(captions: Sequence[CaptionRow]) -> Iterator[FindingDraft]:
    alike = defaultdict(list)
    for caption in captions:
        alike[caption.image_id, dedupe_key(caption.text)].append(caption)
    for (image_id, _), same in alike.items():
        if len(same) > 1:
            message = f"The image has the same caption {len(same)} times."
            yield FindingDraft(Kind.DUPLICATE_CAPTION, [image_id], len(same), message, same)


def length_outliers(dataset: Dataset, captions: Sequence[CaptionRow]) -> Iterator[FindingDraft]:
    for caption in captions:
        # Where there are no spaces, a word is about two characters.
        words = len(_UNSPACED.sub(" ", caption.text).split()) + len(_UNSPACED.findall(caption.text)) // 2
        if words < dataset.min_words:
            score, limit = dataset.min_words / max(words, 0.5), f"at least {dataset.min_words}"
        elif words > dataset.max_words:
            score, limit = words / max(dataset.max_words, 1), f"at most {dataset.max_words}"
        else:
            continue
        message = f"The caption has {words:,} word{pluralize(words)}; the dataset asks for {limit}."
        yield FindingDraft(Kind.CAPTION_LENGTH, [caption.image_id], score, message, [caption])


def few_captions(dataset: Dataset) -> Iterator[FindingDraft]:
    """Yield a finding for each image short of captions, except those with no caption and no split."""
    target = dataset.captions_per_image
    short = dataset.images.filter(excluded=False, caption_count__lt=target)
    for pk, count in short.exclude(caption_count=0, split=Split.UNASSIGNED).values_list(
        "id", "caption_count"
    ):
        yield FindingDraft(
            Kind.FEW_CAPTIONS, [pk], target - count, f"The image has {count} of its {target} captions."
        )
