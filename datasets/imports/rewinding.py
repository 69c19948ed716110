"""Gives images the labels, metadata, splits and suggestions that they would have without one batch."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from datasets.core.suggestions import SuggestionDraft, merge_suggestions
from datasets.edits.image_lists import read_labels, write_labels
from datasets.exports.ids import id_key, ids_in_use
from datasets.imports.fields import Step, label_counts, without_steps
from datasets.imports.supplies import steps_of, stored_step
from datasets.imports.writer import IMPORTED_MODEL
from datasets.models import Attribute, Batch, Caption, Change, Image, Suggestion, Supply
from worker.db import bulk

Values = dict[str, Any]  # by field, as in `fields.py`


def rewind_fields(batch: Batch, images: list[Image], supplies: Mapping[int, list[Supply]]) -> Counter[str]:
    """Rewrite the images and their other supplies, and count what went. Call it in a transaction."""
    now = _read(images)
    changes: dict[str, dict[int, Any]] = defaultdict(dict)
    for image in images:
        for field, value in _rewound(batch, supplies[image.pk], now[image.pk]).items():
            if value != now[image.pk][field]:
                changes[field][image.pk] = value
    # People captioned these under their split's rules, and a move could lift the blindness.
    captioned = Caption.objects.filter(image__in=list(changes["split"]), author__isnull=False)
    for pk in set(captioned.values_list("image_id", flat=True)):
        changes["split"][pk][0] = now[pk]["split"][0]
    _write(batch, changes)
    recorded = [image.pk for image in images if any(supply.batch == batch for supply in supplies[image.pk])]
    Change.objects.filter(activity=batch.activity_id or 0, image__in=recorded).update(undone=True)

    counts = Counter[str]()
    for pk, labels in changes["labels"].items():
        counts["labels_removed"] += (label_counts(now[pk]["labels"]) - label_counts(labels)).total()
    for pk, pairs in changes["attributes"].items():
        counts["metadata_removed"] += sum(pair not in pairs for pair in now[pk]["attributes"])
    return counts


def _rewound(batch: Batch, supplies: list[Supply], now: Values) -> Values:
    """Return an image's values for the fields that the batch spoke of, and save the other batches' steps."""
    values = {}
    for field in {field for supply in supplies if supply.batch == batch for field in supply.steps}:
        speakers = [supply for supply in supplies if field in supply.steps]
        steps = [steps_of(supply)[field] for supply in speakers]
        dropped = [supply.batch == batch for supply in speakers]
        values[field], kept = without_steps(field, steps, dropped, now[field])
        for supply, step in zip((supply for supply in speakers if supply.batch != batch), kept, strict=True):
            _save_step(supply, field, step)
    return values


def _save_step(supply: Supply, field: str, step: Step) -> None:
    if supply.steps[field] == stored_step(step):
        return
    supply.steps[field] = stored_step(step)
    supply.save(update_fields=["steps"])
    if field == "labels":
        replacement = Change.objects.filter(activity=supply.batch.activity_id or 0, image=supply.image_id)
        replacement.update(before={"labels": step.before}, after={"labels": step.after})


def _read(images: list[Image]) -> dict[int, Values]:
    labels = read_labels(image.pk for image in images)
    values: dict[int, Values] = {
        image.pk: {
            "split": [image.split, image.listed_split],
            "external_id": image.external_id,
            "metadata": image.metadata,
            "labels": labels[image.pk],
            "attributes": [],
            "suggestions": [],
        }
        for image in images
    }
    for pk, *pair in sorted(Attribute.objects.filter(image__in=images).values_list("image", "name", "value")):
        values[pk]["attributes"].append(pair)
    imported = Suggestion.objects.filter(image__in=images, model=IMPORTED_MODEL)
    for pk, text in imported.values_list("image", "text"):
        values[pk]["suggestions"].append(text)
    return values


def _write(batch: Batch, changes: Mapping[str, dict[int, Any]]) -> None:
    bulk.update_rows(
        Image, ["split", "listed_split"], [(*value, pk) for pk, value in changes["split"].items()]
    )
    for pk, metadata in changes["metadata"].items():
        Image.objects.filter(pk=pk).update(metadata=metadata)
    used = ids_in_use(batch.dataset.images.all()) if any(changes["external_id"].values()) else set()
    for pk, external_id in changes["external_id"].items():
        is_free = id_key(external_id) not in used
        Image.objects.filter(pk=pk).update(external_id=external_id if is_free else "")
        used.add(id_key(external_id))
    if changes["labels"]:
        write_labels(changes["labels"])
    Attribute.objects.filter(image__in=list(changes["attributes"])).delete()
    rows = [(pk, *pair) for pk, pairs in changes["attributes"].items() for pair in pairs]
    bulk.insert_rows(Attribute, ["image_id", "name", "value"], rows)
    Suggestion.objects.filter(image__in=list(changes["suggestions"]), model=IMPORTED_MODEL).delete()
    drafts = {
        pk: [SuggestionDraft(text, IMPORTED_MODEL) for text in texts]
        for pk, texts in changes["suggestions"].items()
    }
    merge_suggestions(by_image=drafts)
