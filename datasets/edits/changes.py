"""Changes that are recorded under an activity, and their undoing."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from datasets.core import slots
from datasets.core.claims import end_claims
from datasets.core.copies import require_own_images, update_copies
from datasets.core.tallies import StatusChange, count_decisions
from datasets.edits.image_lists import IMAGE_LISTS
from datasets.models import (
    Activity,
    Caption,
    CaptionFit,
    Change,
    Claim,
    Dataset,
    Finding,
    Image,
    Revision,
    User,
)
from moco_common.errors import MocoError
from worker.db.bulk import insert_rows, update_rows

BATCH = 250  # one transaction of a job, for which annotators wait on SQLite
_VERSIONED = ["version", "text", "status", "note", "changed_by_id", "changed_at"]


class Edit(NamedTuple):
    """New values for a caption, or for an image if `caption_id` is None. Applied only if `before` matches."""

    image_id: int
    caption_id: int | None
    before: dict[str, Any]
    after: dict[str, Any]


@transaction.atomic
def apply_edits(*, activity: Activity, edits: Sequence[Edit]) -> None:
    for first in range(0, len(edits), BATCH):
        made = write_edits(edits[first : first + BATCH], activity.user)
        rows = [(activity.pk, *edit[:2], json.dumps(edit.before), json.dumps(edit.after)) for edit in made]
        insert_rows(Change, ["activity_id", "image_id", "caption_id", "before", "after"], rows)
        captions = sum(edit.caption_id is not None for edit in made)
        Activity.objects.filter(pk=activity.pk).update(
            caption_count=F("caption_count") + captions, image_count=F("image_count") + len(made) - captions
        )
    activity.refresh_from_db()


def undo_activity(
    *,
    activity: Activity,
    user: User | None,
    writing: Callable[[], AbstractContextManager] = transaction.atomic,
) -> None:
    """Put back the changes that nobody has edited since, each batch inside `writing()`.

    The others are counted in `spared`, and a later undo tries them again. So is a deleted caption whose
    slot someone has filled since.
    """
    row = Activity.objects.filter(pk=activity.pk)
    waiting = activity.changes.filter(undone=False)
    if row.filter(undone_at__isnull=False).exists() and not waiting.exists():
        raise MocoError("This was already undone.")
    last_id = 0
    restored = 0
    while True:
        with writing():
            row.update(spared=F("spared"))  # which makes a second undoer wait
            if changes := list(waiting.filter(id__gt=last_id).order_by("id")[:BATCH]):
                last_id = changes[-1].pk
                restored += _restore(activity, changes, user)
                continue
            spared = waiting.count()
            was_interrupted = activity.undone_at is None and activity.changes.filter(undone=True).exists()
            if spared and not (restored or was_interrupted):
                raise MocoError(
                    f"Nothing was undone, because it has all been changed since. {_advice(activity)}"
                )
            row.update(undone_by=user, undone_at=timezone.now(), spared=spared)
            activity.findings.filter(state=Finding.State.FIXED).update(state=Finding.State.OPEN, fix=None)
        activity.refresh_from_db()
        return


def _restore(activity: Activity, changes: list[Change], user: User | None) -> int:
    if deletions := [change for change in changes if change.after.get("status") == Caption.Status.DELETED]:
        slots.lock(Image.objects.filter(id__in=[change.image_id for change in changes]))
        replaced = _without_a_slot(activity, [change.caption_id for change in deletions])
        changes = [change for change in changes if change.caption_id not in replaced]
    # What `before` holds and `after` lacks, such as the text of a deleted caption, must be unchanged too.
    edits = [
        Edit(
            change.image_id,
            change.caption_id,
            change.before | change.after,
            {key: change.before[key] for key in change.after},
        )
        for change in changes
    ]
    made = {edit[:2] for edit in write_edits(edits, user, is_undo=True)}
    restored = [change.pk for change in changes if (change.image_id, change.caption_id) in made]
    return Change.objects.filter(id__in=restored).update(undone=True)


def _without_a_slot(activity: Activity, caption_ids: Collection[int | None]) -> set[int]:
    """Return the ids of the deleted captions that would now pass the target or repeat an author.

    Only images captioned since the activity count, because an import may rightly be above the target.
    """
    ids = [pk for pk in caption_ids if pk]
    filling = Caption.objects.filter(status__in=[*Caption.LIVE, Caption.Status.RETURNED])
    newer = filling.filter(image=OuterRef("image"), created_at__gt=activity.created_at)
    candidates = Caption.objects.filter(Exists(newer), id__in=ids, status=Caption.Status.DELETED)
    authors = defaultdict(list)
    for image_id, author_id in filling.filter(image__in=candidates.values("image")).values_list(
        "image", "author"
    ):
        authors[image_id].append(author_id)
    dataset = activity.dataset
    found = set()
    for pk, image_id, author_id in candidates.order_by("id").values_list("id", "image", "author"):
        is_repeat = dataset.distinct_authors and author_id and author_id in authors[image_id]
        if is_repeat or len(authors[image_id]) >= dataset.captions_per_image:
            found.add(pk)
        else:
            authors[image_id].append(author_id)
    return found


def _advice(activity: Activity) -> str:
    own = activity.changes.filter(undone=False)
    deletions = own.filter(after__status=Caption.Status.DELETED).values_list("caption", flat=True)
    if _without_a_slot(activity, list(deletions[:BATCH])):
        return "Newer captions have taken the slots. Delete those, or raise the target, and undo again."
    same_rows = Q(caption__in=own.values("caption")) | Q(
        caption=None, image__in=own.filter(caption=None).values("image")
    )
    later = Change.objects.filter(same_rows, activity_id__gt=activity.pk, undone=False).order_by("id").last()
    return f"Undo the later action first: {later.activity.title}." if later else "It was edited by hand."


def write_edits(edits: Sequence[Edit], user: User | None, is_undo: bool = False) -> list[Edit]:
    """Apply the edits whose `before` still matches, and return them. Call it in a transaction."""
    touched = {edit.image_id for edit in edits}
    touched |= {values["image_id"] for edit in edits for values in edit[2:] if "image_id" in values}
    captions = Caption.objects.filter(id__in=[edit.caption_id for edit in edits if edit.caption_id])
    touched |= set(captions.values_list("image_id", flat=True))  # a merge may have moved them since
    images = Image.objects.filter(id__in=touched)
    slots.lock(images)
    made = _write_images([edit for edit in edits if edit.caption_id is None], images)
    made += _write_captions([edit for edit in edits if edit.caption_id is not None], images, user, is_undo)
    slots.recount(images)
    return made


def _matches(row: dict[str, Any] | None, values: dict[str, Any]) -> bool:
    return row is not None and values.items() <= row.items()


def _write_images(edits: list[Edit], images: QuerySet[Image]) -> list[Edit]:
    if not edits:
        return []
    rows = {row["id"]: dict(row) for row in images.values("id", "split", "excluded", "privacy_checked")}
    for key, (read, _) in IMAGE_LISTS.items():
        if listed := rows.keys() & {edit.image_id for edit in edits if key in edit.before}:
            for pk, own in read(listed).items():
                rows[pk][key] = own
    made = [edit for edit in edits if _matches(rows.get(edit.image_id), edit.before)]
    if not made:
        return []
    dataset = Dataset.objects.get(images=made[0].image_id)
    # All that a derived dataset decides about an image is whether to leave out one that its source has.
    held_out = set(images.filter(source__excluded=True).values_list("id", flat=True))
    made = [edit for edit in made if edit.image_id not in held_out]
    if not made or any(edit.after.keys() != {"excluded"} for edit in made):
        require_own_images(dataset)
    included = [edit.image_id for edit in made if edit.after.get("excluded") is False]
    for key, (_, write) in IMAGE_LISTS.items():
        if lists := {edit.image_id: edit.after[key] for edit in made if key in edit.after}:
            write(lists)
    alike = defaultdict(list)
    for edit in made:
        if values := tuple(pair for pair in edit.after.items() if pair[0] not in IMAGE_LISTS):
            alike[values].append(edit.image_id)
    for values, ids in alike.items():
        Image.objects.filter(id__in=ids).update(**dict(values))
    if excluded := [edit.image_id for edit in made if edit.after.get("excluded")]:
        end_claims(claims=Claim.objects.filter(image__in=excluded, state=Claim.State.OPEN))
    update_copies(dataset.pk, {edit.image_id for edit in made}, included)
    return made


def _write_captions(
    edits: list[Edit], images: QuerySet[Image], user: User | None, is_undo: bool
) -> list[Edit]:
    """What `revise_caption` does, for many captions at once."""
    captions = Caption.objects.filter(id__in=[edit.caption_id for edit in edits])
    values = captions.values("id", "image_id", "author_id", *_VERSIONED)
    rows: dict[int | None, dict[str, Any]] = {row["id"]: dict(row) for row in values}
    dataset_of = dict(images.values_list("id", "dataset"))  # a merged image may have been purged since
    stored_time = connection.ops.adapt_datetimefield_value
    now = timezone.now()
    stamp = {"changed_by_id": user and user.pk, "changed_at": stored_time(now)}
    decisions = []
    made = []
    earlier = []
    later = []
    for edit in edits:
        row = rows.get(edit.caption_id)
        if row is None or not _matches(row, edit.before) or (row | edit.after)["image_id"] not in dataset_of:
            continue
        old: dict[str, Any] = row | {"changed_at": stored_time(row["changed_at"])}
        new: dict[str, Any] = row | edit.after | stamp | {"version": row["version"] + 1}
        made.append(edit)
        decisions.append(
            StatusChange(dataset_of[new["image_id"]], row["author_id"], old["status"], new["status"])
        )
        earlier.append([old[name] for name in (*_VERSIONED, "id")])
        later.append([new[name] for name in (*_VERSIONED, "image_id", "id")])
    insert_rows(Revision, [*_VERSIONED, "caption_id"], earlier)
    update_rows(Caption, [*_VERSIONED, "image_id"], later)
    reworded = [edit.caption_id for edit in made if "text" in edit.after]
    CaptionFit.objects.filter(caption__in=reworded).delete()
    if not is_undo:
        count_decisions(decisions, user, now)
    return made
