"""Editing an image's labels, and keeping its template caption in step."""

import json
from collections import Counter
from itertools import pairwise
from typing import Any

from django.conf import settings
from django.db import transaction
from django.dispatch import receiver

from datasets.core import slots
from datasets.core.captions import one_line
from datasets.core.signals import labels_changed
from datasets.edits.changes import Edit, apply_edits, write_edits
from datasets.edits.image_lists import read_labels
from datasets.formats import values
from datasets.labels.selectors import class_names_by_image
from datasets.labels.wording import get_wording
from datasets.models import Activity, Caption, Image, Origin, Suggestion, User
from moco_common.errors import MocoError
from worker.db import bulk

NO_LABELS = "The image has no labels any more."
SUGGESTION_MODEL = "labels"


@transaction.atomic
def edit_labels(*, image: Image, user: User, shown: str, wanted: str) -> Activity | None:
    """Replace an image's labels, unless they have changed since they were `shown`. Return None for no change.

    Both texts are JSON lists of [class, xmin, ymin, xmax, ymax], with null corners for a class with no box.
    A crowd has `true` after its corners.
    """
    try:
        before = json.loads(shown)
        rows = json.loads(wanted)
        after = [_clean_label(*row) for row in rows]
    except (ValueError, TypeError, RecursionError):
        raise MocoError("The labels cannot be read. Reload the page.") from None
    slots.lock(Image.objects.filter(pk=image.pk))
    if (stored := read_labels([image.pk])[image.pk]) == after:
        return None
    if stored != before:
        raise MocoError(
            "Someone else has changed these labels. Save again to replace their version with yours."
        )
    for label in after:
        if label not in stored and _is_outside(label, image):
            size = f"{image.width:,} × {image.height:,}"
            raise MocoError(f"The box of {label[0]} lies outside the image, which is {size} pixels.")
    activity = Activity.objects.create(
        dataset=image.dataset, user=user, title=f"Edit the labels of {image.name}"
    )
    apply_edits(activity=activity, edits=[Edit(image.pk, None, {"labels": stored}, {"labels": after})])
    return activity


def _is_outside(label: list[Any], image: Image) -> bool:
    left, top, right, bottom = label[1:5]
    return left is not None and (right <= 0 or bottom <= 0 or left >= image.width or top >= image.height)


def _clean_label(name: object, *rest: object) -> list[Any]:
    if not (name := one_line(values.as_text(name))[: values.MAX_NAME_LENGTH]):
        raise MocoError("Every label needs a class.")
    is_crowd = len(rest) == 5 and rest[4] is True
    corners = rest[:4] if is_crowd else rest
    if corners == (None,) * 4:
        return [name, *corners]
    label = [name, *(values.box(name, corners).corners or ())]
    return [*label, True] if is_crowd else label


@receiver(labels_changed)
def follow_labels(image_ids: list[int], **_: object) -> None:
    """Bring the images' template captions and template suggestions up to date."""
    dataset = Image.objects.get(pk=image_ids[0]).dataset
    suggestions = Suggestion.objects.filter(image__in=image_ids, model=SUGGESTION_MODEL)
    is_converted = Caption.objects.filter(image__dataset=dataset, origin=Origin.TEMPLATE).exists()
    if not (is_converted or suggestions.exists()):
        return
    wording = get_wording(dataset)
    names = class_names_by_image(image_ids)
    texts = {pk: wording.caption(names.get(pk, ())) for pk in image_ids}
    if max(map(len, texts.values())) > (limit := settings.MOCO_MAX_CAPTION_LENGTH):
        raise MocoError(f"These labels would make a template caption of over {limit:,} characters.")
    suggestions.exclude(image__in=list(names)).delete()
    for pk in set(suggestions.values_list("image_id", flat=True)):
        suggestions.filter(image=pk).update(text=texts[pk])
    if is_converted:
        write_template_captions(texts)


def write_template_captions(texts: dict[int, str], dry_run: bool = False) -> Counter[str]:
    """Add or update images' template captions, but not those that people edited. "" deletes one."""
    images = Image.objects.filter(pk__in=list(texts))
    if not dry_run:
        slots.lock(images)
    stored = Caption.objects.filter(image_id__in=texts, origin=Origin.TEMPLATE).prefetch_related("revisions")
    captions = {caption.image_id: caption for caption in stored}
    new = [(pk, text, Origin.TEMPLATE.value) for pk, text in texts.items() if text and pk not in captions]
    differing = [caption for pk, caption in captions.items() if _shown(caption) != texts[pk]]
    stale = [caption for caption in differing if not _edited_by_user(caption)]
    if not dry_run:
        bulk.insert_rows(Caption, ["image_id", "text", "origin"], new)
        unapproved = {"status": Caption.Status.SUBMITTED.value, "note": ""}  # new words need a new approval
        removed = {"status": Caption.Status.DELETED.value, "note": NO_LABELS}
        edits = [
            Edit(
                c.image_id, c.pk, {}, {"text": text, **unapproved} if (text := texts[c.image_id]) else removed
            )
            for c in stale
        ]
        write_edits(edits, None)
        slots.recount(images)
    return Counter(
        captions_added=len(new),
        captions_updated=len(stale),
        captions_unchanged=len(captions) - len(differing),
        edits_kept=len(differing) - len(stale),
    )


def _edited_by_user(caption: Caption) -> bool:
    """Approving is not editing, but returning or deleting is a decision to respect."""
    versions = [*sorted(caption.revisions.all(), key=lambda revision: revision.version), caption]
    return bool(caption.status not in Caption.LIVE and _shown(caption)) or any(
        later.changed_by_id and later.text != earlier.text for earlier, later in pairwise(versions)
    )


def _shown(caption: Caption) -> str:
    """Return the caption's text, or "" if it was deleted for lack of labels."""
    return "" if caption.note == NO_LABELS and caption.status == Caption.Status.DELETED else caption.text
