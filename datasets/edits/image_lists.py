"""Reads and replaces an image's labels, tags or hidden regions as one list, as edits record them."""

from collections.abc import Iterable, Mapping
from typing import Any

from datasets.core.signals import labels_changed
from datasets.models import Attribute, Image, Label
from worker.db.bulk import insert_rows
from worker.db.id_lists import id_list

LABEL_FIELDS = ("name", "xmin", "ymin", "xmax", "ymax", "is_crowd")

Lists = dict[int, list[Any]]


def read_labels(image_ids: Iterable[int]) -> Lists:
    """Map each id to its labels, each its class and four corners, and then True if it is a crowd."""
    found: Lists = {pk: [] for pk in image_ids}
    rows = Label.objects.filter(image__in=id_list(found)).order_by("id")
    for image_id, *fields, is_crowd in rows.values_list("image_id", *LABEL_FIELDS):
        found[image_id].append([*fields, True] if is_crowd else fields)
    return found


def label_values(label: list[Any]) -> tuple[Any, ...]:
    """Return the values of LABEL_FIELDS for a label in the form of `read_labels`."""
    return *label[:5], len(label) > 5


def write_labels(labels: Mapping[int, list[Any]]) -> None:
    Label.objects.filter(image__in=list(labels)).delete()
    insert_rows(
        Label,
        ["image_id", *LABEL_FIELDS],
        [(pk, *label_values(label)) for pk, own in labels.items() for label in own],
    )
    labels_changed.send(Label, image_ids=list(labels))


def read_tags(image_ids: Iterable[int]) -> Lists:
    """Map each id to its sorted tags."""
    found: Lists = {pk: [] for pk in image_ids}
    rows = Attribute.objects.filter(image__in=id_list(found), name=Attribute.TAG)
    for image_id, tag in sorted(rows.values_list("image_id", "value")):
        found[image_id].append(tag)
    return found


def write_tags(tags: Mapping[int, list[Any]]) -> None:
    Attribute.objects.filter(image__in=list(tags), name=Attribute.TAG).delete()
    rows = [(pk, Attribute.TAG, tag) for pk, own in tags.items() for tag in own]
    insert_rows(Attribute, ["image_id", "name", "value"], rows)


def read_redactions(image_ids: Iterable[int]) -> Lists:
    rows = Image.objects.filter(id__in=id_list(image_ids)).values_list("id", "redactions")
    return {pk: boxes or [] for pk, boxes in rows}


def write_redactions(redactions: Mapping[int, list[Any]]) -> None:
    for pk, boxes in redactions.items():
        Image.objects.filter(pk=pk).update(redactions=boxes or None)


IMAGE_LISTS = {
    "labels": (read_labels, write_labels),
    "tags": (read_tags, write_tags),
    "redactions": (read_redactions, write_redactions),
}
