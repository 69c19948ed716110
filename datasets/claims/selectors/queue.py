"""Which image a person gets next, and why there may be none."""

from enum import StrEnum

from django.conf import settings
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from datasets.core.twins import is_spare
from datasets.models import Assignment, Caption, Claim, Dataset, Flag, Image, User
from worker.db.prepared import Prepared


class NoWork(StrEnum):
    EMPTY = "empty"
    FINISHED = "finished"
    CLAIMED = "claimed"
    RETURNED = "returned"
    ASSIGNED = "assigned"
    DONE = "done"
    HOLDING = "holding"
    LIMIT = "limit"

    @property
    def message(self) -> str:
        return {
            "empty": "This dataset has no images to caption yet.",
            "finished": "All finished: every image has its captions.",
            "claimed": "The rest is claimed by others. Images come back if their claims run out.",
            "returned": "The rest waits for other people to rework their returned captions.",
            "assigned": "The rest is assigned to other people.",
            "done": "You have done all that you may. The rest needs other people, or a reviewer.",
            "holding": "You already hold all the images that are left for you.",
            "limit": f"You hold {settings.MOCO_MAX_OPEN_CLAIMS} open claims, which is the limit. Submit one.",
        }[self.value]


@Prepared
def _returned_caption(dataset: int, user: int) -> QuerySet[Caption]:
    returned = Caption.objects.filter(author=user, status=Caption.Status.RETURNED)
    held = Claim.objects.filter(state=Claim.State.OPEN, user=user, image=OuterRef("image"))
    flagged = Flag.objects.filter(image=OuterRef("image"), resolved_at=None)
    waiting = returned.filter(~Exists(held), ~Exists(flagged), image__dataset=dataset, image__excluded=False)
    return waiting.order_by("id")[:1]


def next_returned_caption(dataset: Dataset, user: User) -> Caption | None:
    return _returned_caption.first(dataset=dataset.pk, user=user.pk)


def next_image(dataset: Dataset, user: User) -> Image | None:
    """Return the user's next image, or None. Call it in the transaction that takes the slot."""
    distinct = dataset.distinct_authors
    ids = {"dataset": dataset.pk, "user": user.pk}
    if _any_assignment(user=user.pk) and (image := _assigned_image.first(distinct, **ids)):
        return image
    # Going on from the last claim saves reading past every image that this person has already captioned.
    last = _last_claim.first(**ids)
    if last and not (dataset.queue_sorted_at and dataset.queue_sorted_at > last.created_at):
        position = last.position  # type: ignore[attr-defined]
        after = (
            {"queue_position__gt": position} if position else {"queue_position": 0, "id__gt": last.image_id}
        )
        if image := _unassigned_image.first(distinct, True, **ids, **after):
            return image
    return _unassigned_image.first(distinct, True, **ids) or _unassigned_image.first(distinct, False, **ids)


@Prepared
def _any_assignment(user: int) -> QuerySet[Assignment]:
    return Assignment.objects.filter(user=user)[:1]


@Prepared
def _last_claim(dataset: int, user: int) -> QuerySet[Claim]:
    claims = Claim.objects.filter(dataset=dataset, user=user, is_rework=False).exclude(
        state=Claim.State.ENDED
    )
    return (
        claims.only("image", "created_at").annotate(position=F("image__queue_position")).order_by("-id")[:1]
    )


@Prepared
def _assigned_image(distinct_authors: bool, dataset: int, user: int) -> QuerySet[Image]:
    own = Assignment.objects.filter(user=user).values("image_id")
    return _first_free(_claimable_images(distinct_authors, dataset, user).filter(id__in=own))


@Prepared
def _unassigned_image(
    distinct_authors: bool, skip_busy: bool, dataset: int, user: int, **after: int
) -> QuerySet[Image]:
    assigned = Exists(Assignment.objects.filter(image=OuterRef("pk")))
    images = _claimable_images(distinct_authors, dataset, user).filter(~assigned, ~is_spare(), **after)
    # On PostgreSQL, people who claim together would otherwise all queue for one image, and all but one retry.
    return _first_free(images.select_for_update(skip_locked=True, no_key=True) if skip_busy else images)


def _first_free(images: QuerySet[Image]) -> QuerySet[Image]:
    return images.filter(free_slots__gt=0).order_by("queue_position", "id")[:1]


def _claimable_images(distinct_authors: bool, dataset: int, user: int) -> QuerySet[Image]:
    image = OuterRef("pk")
    seen = Claim.objects.filter(image=image, user=user, state__in=[Claim.State.OPEN, Claim.State.SKIPPED])
    flagged = Flag.objects.filter(image=image, resolved_at=None)
    images = Image.objects.filter(~Exists(seen), ~Exists(flagged), dataset=dataset, excluded=False)
    if distinct_authors:
        written = Caption.objects.filter(image=image, author=user).exclude(status=Caption.Status.DELETED)
        images = images.filter(~Exists(written))
    return images


def no_work_reason(dataset: Dataset, user: User) -> NoWork:
    images = dataset.images.filter(excluded=False)
    unfinished = Q(caption_count__lt=dataset.captions_per_image) & ~is_spare()
    if not images.filter(unfinished).exists():
        return NoWork.FINISHED if images.exists() else NoWork.EMPTY
    image = OuterRef("pk")
    wanted = _claimable_images(dataset.distinct_authors, dataset.pk, user.pk).filter(unfinished)
    assignments = Assignment.objects.filter(image=image)
    is_theirs = Exists(assignments) & ~Exists(assignments.filter(user=user))
    held = dataset.claims.filter(state=Claim.State.OPEN)
    returned = Caption.objects.filter(image=image, status=Caption.Status.RETURNED)
    reasons: dict[NoWork, QuerySet] = {
        NoWork.CLAIMED: wanted.filter(~is_theirs, id__in=held.filter(is_rework=False).values("image")),
        NoWork.HOLDING: held.filter(user=user),
        NoWork.RETURNED: wanted.filter(~is_theirs, Exists(returned)),
        NoWork.ASSIGNED: wanted.filter(is_theirs),
    }
    return next((reason for reason, rows in reasons.items() if rows.exists()), NoWork.DONE)
