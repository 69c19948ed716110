"""Keeps the images of derived datasets the same as their sources.

A derived dataset has a row of its own for each image, since its captions, claims and suggestions hang on
that. All code that changes what the two share calls `update_copies` before its transaction ends.
"""

import json
from collections.abc import Collection
from typing import Any

from django.db.models import Model, QuerySet

from datasets.core import slots
from datasets.core.claims import end_claims
from datasets.core.signals import labels_changed
from datasets.models import Attribute, Change, Claim, Dataset, Image, Label
from moco_common.errors import MocoError
from worker.db import bulk
from worker.db.id_lists import id_list

BATCH = 1000
_PLAIN_FIELDS = [
    "name",
    "external_id",
    "sha256",
    "width",
    "height",
    "split",
    "listed_split",
    "privacy_checked",
]
_JSON_FIELDS = ["metadata", "redactions"]
_FIELDS = [*_PLAIN_FIELDS, *_JSON_FIELDS, "excluded"]
_LABEL_FIELDS = ["name", "xmin", "ymin", "xmax", "ymax", "is_crowd"]


def require_own_images(dataset: Dataset) -> None:
    """Refuse to change what a derived dataset takes from its source."""
    if dataset.source_id:
        raise MocoError(
            f"{dataset.name} takes its images, splits, labels, tags and hidden regions from "
            f"{dataset.origin.name}. Change them there."
        )


def derived_from(dataset: Dataset) -> list[Dataset]:
    """Return the datasets that are derived from this one, directly or not."""
    return [member for child in dataset.derived.order_by("id") for member in (child, *derived_from(child))]


def relatives(dataset: Dataset) -> list[Dataset]:
    """Return the other datasets that have this one's images."""
    return [member for member in (dataset.origin, *derived_from(dataset.origin)) if member != dataset]


def with_copies(image_ids: Collection[int]) -> list[int]:
    """Return the ids, followed by those of the images' copies in all derived datasets."""
    copies = list(Image.objects.filter(source__in=id_list(image_ids)).values_list("id", flat=True))
    return [*image_ids, *(with_copies(copies) if copies else ())]


def sources_of(image_ids: Collection[int]) -> set[int]:
    """Return the ids of the images that these are copies of."""
    sources = Image.objects.filter(id__in=id_list(image_ids)).values_list("source", flat=True)
    return set(filter(None, sources))


def update_copies(dataset_id: int, image_ids: Collection[int], included: Collection[int] = ()) -> None:
    """Give each derived dataset these images as they are now. Call it in the transaction that changed them.

    A copy is excluded whenever its source is, and can be excluded alone. It comes back with a source that is
    among those just `included`, unless it was also excluded alone.
    """
    ids = sorted(image_ids)
    for derived in Dataset.objects.filter(source=dataset_id).order_by("id"):
        for start in range(0, len(ids), BATCH):
            copy_images(derived, ids[start : start + BATCH], included)


def copy_images(derived: Dataset, image_ids: list[int], included: Collection[int] = ()) -> None:
    """Make or update the copies of some of the source's images, and then those of the copies."""
    copies = Image.objects.filter(source__in=image_ids, dataset=derived)
    slots.lock(copies)
    stored = {row["source"]: dict(row) for row in copies.values("id", "source", *_FIELDS)}
    left_out = _excluded_by_hand(copies) if included else set()
    new = []
    changed = []
    for source in Image.objects.filter(id__in=image_ids).order_by("id").values("id", *_FIELDS):
        copy = stored.get(source["id"])
        wanted = dict(source)
        if copy is None:
            new.append([*_as_row(wanted), source["id"], derived.pk, derived.captions_per_image])
            continue
        if source["id"] not in included or copy["id"] in left_out:
            wanted["excluded"] |= copy["excluded"]
        if any(wanted[field] != copy[field] for field in _FIELDS):
            changed.append([*_as_row(wanted), copy["id"]])
    bulk.update_rows(Image, _FIELDS, changed)
    bulk.insert_rows(Image, [*_FIELDS, "source_id", "dataset_id", "free_slots"], new)

    copy_of = dict(copies.values_list("source", "id"))
    _copy_rows(Attribute, ["name", "value"], copy_of)
    if relabelled := _copy_rows(Label, _LABEL_FIELDS, copy_of):
        labels_changed.send(Label, image_ids=relabelled)
    end_claims(claims=Claim.objects.filter(image__in=copies.filter(excluded=True)))
    update_copies(derived.pk, copy_of.values(), [copy_of[pk] for pk in included if pk in copy_of])


def _excluded_by_hand(copies: QuerySet[Image]) -> set[int]:
    """Return the copies that someone has excluded in their own dataset, by an activity."""
    changes = Change.objects.filter(image__in=copies, undone=False, after__has_key="excluded")
    latest = dict(changes.order_by("id").values_list("image", "after"))
    return {pk for pk, after in latest.items() if after["excluded"]}


def _as_row(values: dict[str, Any]) -> list[Any]:
    as_json = [None if values[field] is None else json.dumps(values[field]) for field in _JSON_FIELDS]
    return [*(values[field] for field in _PLAIN_FIELDS), *as_json, values["excluded"]]


def _copy_rows(model: type[Model], fields: list[str], copy_of: dict[int, int]) -> list[int]:
    """Give each copy its source's labels or attributes. Return the ids of the copies that changed."""
    lists: dict[int, list[tuple]] = {pk: [] for pair in copy_of.items() for pk in pair}
    rows = model._default_manager.filter(image__in=id_list(lists)).order_by("id")
    for image_id, *values in rows.values_list("image", *fields):
        lists[image_id].append(tuple(values))
    outdated = {copy: lists[source] for source, copy in copy_of.items() if lists[source] != lists[copy]}
    model._default_manager.filter(image__in=id_list(outdated)).delete()
    bulk.insert_rows(
        model, ["image_id", *fields], [(pk, *row) for pk, own in outdated.items() for row in own]
    )
    return list(outdated)
