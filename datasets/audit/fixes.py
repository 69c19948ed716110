"""What a reviewer can decide about a finding. Each fix is an activity, and so can be undone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.db import transaction
from django.db.models import QuerySet
from django.template.defaultfilters import pluralize

from datasets.audit.services import COPIES, Kind, State, digest, is_leak
from datasets.bulk.actions import (
    change_status,
    replacer,
    rewrite_captions,
    send_back,
    set_class,
    set_on_images,
)
from datasets.core.captions import one_line
from datasets.core.copies import require_own_images
from datasets.edits.changes import Edit, apply_edits
from datasets.models import Activity, Caption, Finding, Image, Split, User
from moco_common.errors import MocoError
from worker.db.id_lists import id_list

_KEEP_PRIORITY = [Split.TEST, Split.VAL, Split.TRAIN, Split.UNASSIGNED]
_SENT_BACK = (
    Kind.CAPTION_MISMATCH,
    Kind.CAPTION_OUTLIER,
    Kind.ALIKE_CAPTIONS,
    Kind.CAPTION_LENGTH,
    Kind.DOUBTFUL_DETAIL,
    Kind.AVOIDED_PHRASE,
)


def best_first(images: Sequence[Image]) -> list[Image]:
    """Sort copies with the one to keep first. A held-out copy wins, so its captions never reach training."""
    return sorted(
        images,
        key=lambda image: (
            image.excluded,
            _KEEP_PRIORITY.index(Split(image.split)),
            -image.width * image.height,
            -image.caption_count,
            image.pk,
        ),
    )


def images_of(finding: Finding) -> list[Image]:
    """Return the images that a finding is about. A merge may have moved its captions to others."""
    caption_ids = id_list(pk for pk, _ in finding.evidence["captions"])
    holders = Image.objects.filter(id__in=Caption.objects.filter(id__in=caption_ids).values("image"))
    return list(holders) or list(finding.images.all())


def copies_of(finding: Finding, images: Sequence[Image]) -> dict[int, list[int]]:
    """Map each image id to the ids that matched it directly, which a merge into it would take.

    A group can be a chain of overlapping frames, whose ends have nothing in common.
    """
    with_hash = defaultdict(list)
    matched = defaultdict(set)
    for image in images:
        if not image.excluded:
            with_hash[image.sha256].append(image.pk)
    for first, second in finding.evidence.get("links", ()):
        matched[first].add(second)
        matched[second].add(first)
    copies: dict[int, list[int]] = {}
    for sha256, ids in with_hash.items():
        alike = [pk for twin in (sha256, *matched[sha256]) for pk in with_hash.get(twin, ())]
        copies |= {pk: [other for other in alike if other != pk] for pk in ids if len(alike) > 1}
    return copies


def choices(finding: Finding, images: Sequence[Image]) -> list[tuple[str, str]]:
    """Return the (value, label) of each fix for the finding, with the usual one first."""
    if finding.kind == Kind.SPLIT_LEAK:
        splits = dict.fromkeys(image.split for image in best_first(images))
        return [(split, f"Move all to {split}") for split in splits]
    if finding.kind in COPIES:
        copies = copies_of(finding, images)
        return [
            (str(image.pk), f"Merge {len(copies[image.pk]):,} into {image.name}")
            for image in best_first(images)
            if image.pk in copies
        ]
    if finding.kind == Kind.SPELLING:
        return [("correct", "Change “{word}” to “{correction}”".format_map(finding.evidence))]
    if finding.kind in (Kind.WRONG_LABEL, Kind.MISSING_LABEL):
        return [("set_class", f"Set the class to “{finding.evidence['class']}”")]
    if finding.kind == Kind.DUPLICATE_CAPTION:
        return [("delete", "Delete the repeats")]
    if finding.kind in _SENT_BACK:
        ids = id_list(pk for pk, _ in finding.evidence["captions"])
        authors = list(Caption.objects.filter(id__in=ids).values_list("author", flat=True))
        if not (count := sum(author is None for author in authors)):
            return [("send_back", "Send back for captioning")]
        action = "Delete" if count == len(authors) else "Send back, and delete"
        return [("send_back", f"{action} {count} caption{pluralize(count)} with no author")]
    return [("exclude", "Exclude the image")]


@transaction.atomic
def fix_finding(*, finding: Finding, user: User, choice: str, correction: str | None = None) -> Activity:
    """Apply one of the finding's `choices`. For a typo, `correction` replaces the proposed word."""
    _decide(finding, State.FIXED)
    if finding.kind == Kind.SPELLING and correction is not None:
        if (correction := one_line(correction)) in ("", finding.evidence["word"]):
            raise MocoError("Type the right word, or dismiss the finding.")
        finding.evidence["correction"] = correction
    images = list(finding.images.all())
    if (title := dict(choices(finding, images)).get(choice)) is None:
        raise MocoError("That fix no longer applies, because the images have changed. Reload the page.")
    edits = _edits(finding, choice)
    activity = Activity.objects.create(dataset=finding.dataset, user=user, title=title)
    apply_edits(activity=activity, edits=edits)
    settled = [finding.pk, *_also_resolved(finding)]
    Finding.objects.filter(id__in=settled).update(state=State.FIXED, fix=activity)
    finding.save(update_fields=["evidence"])
    finding.refresh_from_db()
    return activity


@transaction.atomic
def dismiss_finding(*, finding: Finding) -> None:
    _decide(finding, State.DISMISSED)
    if finding.kind == Kind.NEAR_DUPLICATE:
        # Images that are not the same cannot leak. The next audit finds any identical ones among them.
        for leak in _leaks_among(finding).filter(state=State.OPEN):
            leak.state = State.DISMISSED
            leak.evidence["dismissed_with"] = finding.pk
            leak.save()


@transaction.atomic
def reopen_finding(*, finding: Finding) -> None:
    """Undo a dismissal, also of the leaks that went with it."""
    leaks = _leaks_among(finding).filter(evidence__dismissed_with=finding.pk)
    for dismissed in [finding, *leaks]:
        dismissed.evidence.pop("dismissed_with", None)
        Finding.objects.filter(pk=dismissed.pk, state=State.DISMISSED).update(
            state=State.OPEN, evidence=dismissed.evidence
        )
    finding.refresh_from_db()


def _leaks_among(finding: Finding) -> QuerySet[Finding]:
    related = Finding.images.through.objects.filter(image__in=finding.images.all()).values("finding")
    return finding.dataset.findings.filter(kind=Kind.SPLIT_LEAK, id__in=related)


def _decide(finding: Finding, state: str) -> None:
    if not Finding.objects.filter(pk=finding.pk, state=State.OPEN).update(state=state):
        raise MocoError("Someone has already decided on this finding.")
    finding.state = state


def _edits(finding: Finding, choice: str) -> list[Edit]:
    images = finding.images.all()
    if finding.kind == Kind.SPLIT_LEAK:
        return list(set_on_images(images, "split", choice))
    if finding.kind in COPIES:
        require_own_images(finding.dataset)
        others = images.filter(id__in=id_list(copies_of(finding, list(images))[int(choice)]))
        return [*_caption_moves(others, int(choice)), *set_on_images(others, "excluded", True)]
    if choice == "set_class":
        ids = list(images.values_list("id", flat=True))
        if set(images.values_list("labels__name", flat=True)) != {finding.evidence["old_class"]}:
            raise MocoError("These labels have changed since the audit. Run it again.")
        return list(set_class(ids, finding.evidence["class"]))
    if choice == "exclude":
        return list(set_on_images(images, "excluded", True))

    seen = dict(finding.evidence["captions"])
    captions = Caption.objects.filter(id__in=id_list(seen), status__in=Caption.LIVE).order_by("id")
    if choice == "correct":
        word = finding.evidence["word"]
        correction = finding.evidence["correction"]
        correct = replacer(find=word, replacement=correction, mode="word", match_case=False)
        return list(rewrite_captions(captions, correct))
    unchanged = [caption for caption in captions if digest(caption.text) == seen[caption.pk]]
    if choice == "delete":
        if len(unchanged) < len(seen):
            raise MocoError("These captions have changed since the audit. Run it again.")
        return [change_status(caption, Caption.Status.DELETED, "A repeat.") for caption in unchanged[1:]]
    if not unchanged:
        raise MocoError("These captions have changed since the audit. Run it again.")
    return list(send_back(captions.filter(id__in=[caption.pk for caption in unchanged]), finding.message))


def _caption_moves(others: QuerySet[Image], kept_id: int) -> Iterator[Edit]:
    """Yield the edits that give the kept image the others' captions, in each derived dataset too."""
    captions = Caption.objects.filter(image__in=others).exclude(status=Caption.Status.DELETED)
    for image_id, pk in captions.order_by("id").values_list("image_id", "id"):
        yield Edit(image_id, pk, {"image_id": image_id}, {"image_id": kept_id})
    for copy in Image.objects.filter(source=kept_id).order_by("id"):
        yield from _caption_moves(Image.objects.filter(source__in=others, dataset=copy.dataset_id), copy.pk)


def _also_resolved(finding: Finding) -> list[int]:
    """The other findings about these images that a merge or an exclusion has left with nothing to say."""
    if not finding.images.filter(excluded=True).exists():
        return []
    related = finding.dataset.findings.filter(state=State.OPEN, images__in=finding.images.all()).distinct()
    settled = []
    for other in related:
        splits = list(other.images.filter(excluded=False).values_list("split", flat=True))
        if other.kind == Kind.SPLIT_LEAK:
            is_settled = not is_leak(splits)
        elif other.kind in COPIES:
            is_settled = len(splits) < 2
        else:  # findings about captions stay, since a merge keeps the captions
            is_settled = not splits and not (finding.kind in COPIES and other.evidence["captions"])
        if is_settled:
            settled.append(other.pk)
    return settled
