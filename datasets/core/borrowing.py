"""The one gate for copies of captions.

Suggestions, claims, decoys, completions and comparisons repeat captions of other images, in any dataset. Each
copy holds its caption's id, and is shown only while that caption may be lent. So a caption that is moved to a
blind split, deleted or purged takes every copy with it, whenever the copy was made.
"""

import json
from collections.abc import Collection

from django.db.models import Exists, F, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from datasets.models import Caption, Dataset, Flag, Image, Suggestion, User
from datasets.models.dataset import LEARNING_SPLITS
from worker.db.id_lists import JsonIds
from worker.db.prepared import Prepared

UNKNOWN_CAPTION = 0  # the source of a copy whose caption cannot be found. No caption has this id.


def _lending(rows: QuerySet, image: str) -> QuerySet:
    """Keep the rows whose image may lend its captions. The lookup `image` leads to a row's image."""
    rows = rows.filter(**{f"{image}split__in": LEARNING_SPLITS, f"{image}excluded": False})
    rows = rows.alias(blind_splits=Cast(f"{image}dataset__blind_splits", TextField()))
    return rows.filter(~Q(blind_splits__contains=F(f"{image}split")))


def lending_images() -> QuerySet[Image]:
    """Return the included images outside `val`, `test` and their own dataset's blind splits."""
    return _lending(Image.objects.all(), "")


def lendable_captions() -> QuerySet[Caption]:
    """Return the captions that may be shown beside other images."""
    return _lending(Caption.objects.filter(status__in=Caption.LIVE), "image__")


def is_own_or_lent(field: str, captions: QuerySet[Caption] | None = None) -> Q:
    """Match the rows that copy no caption, or a lendable one. `field` holds the id of a row's source."""
    captions = lendable_captions() if captions is None else captions
    return Q(**{f"{field}__isnull": True}) | Q(Exists(captions.filter(pk=OuterRef(field))))


def readable_suggestions(user: User, dataset: Dataset) -> QuerySet[Suggestion]:
    """Return the suggestions that the user may read. The caller narrows them to images of the dataset."""
    suggestions = Suggestion.objects.filter(is_own_or_lent("source_caption"))
    return suggestions if user.is_admin else suggestions.exclude(image__split__in=dataset.blind_splits)


@Prepared
def _lendable_among(ids: str) -> QuerySet[Caption]:
    is_flagged = Exists(Flag.objects.filter(image=OuterRef("image"), resolved_at=None))
    captions = lendable_captions().filter(id__in=JsonIds(ids)).only("image")
    return captions.annotate(lending_dataset=F("image__dataset"), is_flagged=is_flagged)


def lenders_of(caption_ids: Collection[int], dataset: Dataset) -> dict[int, int | None]:
    """Map each of the captions that may be lent to its image, or to None if this team may not see that."""
    lenders: dict[int, int | None] = {}
    if caption_ids:
        for caption in _lendable_among(ids=json.dumps(list(caption_ids))):
            facts = vars(caption)
            is_visible = facts["lending_dataset"] == dataset.pk and not facts["is_flagged"]
            lenders[caption.pk] = caption.image_id if is_visible else None
    return lenders
