"""Which image a person gets next, and why there may be none."""

from collections.abc import Iterator
from enum import StrEnum

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet

from datasets.models import Assignment, Caption, Claim, Dataset, Flag, Image, User


class NoWork(StrEnum):
    EMPTY = "empty"
    FINISHED = "finished"
    CLAIMED = "claimed"
    DONE = "done"
    HOLDING = "holding"
    LIMIT = "limit"

    @property
    def message(self) -> str:
        return {
            "empty": "This dataset has no images to caption yet.",
            "finished": "All finished: every image has its captions.",
            "claimed": "The rest is claimed by others. Images come back if their claims run out.",
            "done": "You have done all that you may. The rest needs other people, or a reviewer.",
            "holding": "You already hold all the images that are left for you.",
            "limit": f"You hold {settings.MOCO_MAX_OPEN_CLAIMS} open claims, which is the limit. Submit one.",
        }[self.value]


def next_returned_caption(dataset: Dataset, user: User) -> Caption | None:
    returned = Caption.objects.filter(author=user, status=Caption.Status.RETURNED)
    if not returned.exists():  # the usual case, and much cheaper to ask
        return None
    held = Q(state=Claim.State.OPEN)
    passed_over = Q(state=Claim.State.SKIPPED, created_at__gt=OuterRef("changed_at"))
    claimed = Claim.objects.filter(held | passed_over, user=user, image=OuterRef("image"))
    waiting = returned.filter(~Exists(claimed), image__dataset=dataset, image__excluded=False)
    return waiting.select_related("image").order_by("id").first()


def next_image(dataset: Dataset, user: User) -> Image | None:
    free = _open_to(dataset, user).filter(free_slots__gt=0).order_by("queue_position", "id")
    return next(filter(None, (images.first() for images in _places_to_look(free, dataset, user))), None)


def _places_to_look(free: QuerySet[Image], dataset: Dataset, user: User) -> Iterator[QuerySet[Image]]:
    mine = Assignment.objects.filter(user=user)
    if mine.exists():
        yield free.filter(id__in=mine.values("image_id"))
    unassigned = free.filter(~Exists(Assignment.objects.filter(image=OuterRef("pk"))))
    # Going on from the last claim saves reading past every image that this person has already captioned.
    earlier = Claim.objects.filter(dataset=dataset, user=user, is_rework=False).exclude(
        state=Claim.State.ENDED
    )
    last = earlier.values_list("image_id", "image__queue_position", "created_at").last()
    if last and not (dataset.queue_sorted_at and dataset.queue_sorted_at > last[2]):
        image_id, position, _ = last
        after = Q(queue_position__gt=position) if position else Q(queue_position=0, id__gt=image_id)
        yield unassigned.filter(after)
    yield unassigned


def _open_to(dataset: Dataset, user: User) -> QuerySet[Image]:
    image = OuterRef("pk")
    seen = Claim.objects.filter(image=image, user=user, state__in=[Claim.State.OPEN, Claim.State.SKIPPED])
    flagged = Flag.objects.filter(image=image, resolved_at=None)
    images = Image.objects.filter(~Exists(seen), ~Exists(flagged), dataset=dataset, excluded=False)
    if dataset.distinct_authors:
        written = Caption.objects.filter(image=image, author=user).exclude(status=Caption.Status.DELETED)
        images = images.filter(~Exists(written))
    return images


def why_no_work(dataset: Dataset, user: User) -> NoWork:
    images = dataset.images.filter(excluded=False)
    unfinished = Q(caption_count__lt=dataset.captions_per_image)
    if not images.filter(unfinished).exists():
        return NoWork.FINISHED if images.exists() else NoWork.EMPTY
    if _open_to(dataset, user).filter(unfinished).exists():
        return NoWork.CLAIMED
    holds_some = dataset.claims.filter(user=user, state=Claim.State.OPEN).exists()
    return NoWork.HOLDING if holds_some else NoWork.DONE
