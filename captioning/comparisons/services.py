"""Starting a blind comparison, judging its pairs, and ending it."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction

from captioning.comparisons.selectors import HUMAN, comparable_captioners, is_swapped, judgeable_pairs
from captioning.models import Comparison, Judgement, Pair
from datasets.core.tallies import count_judgement
from datasets.models import Dataset, Role, Split, User
from moco_common.errors import MocoError
from worker.kinds import JobKind
from worker.models import Job

MAX_CAPTIONERS = 6
DEFAULT_IMAGES = 100
MAX_IMAGES = 500
DEFAULT_RATERS = 2
MAX_RATERS = 10
CHOICES = ("left", "right", "tie")


@dataclass(frozen=True)
class ComparisonParams:
    comparison: int


COMPARISON = JobKind("comparison", ComparisonParams, role=Role.ADMIN, queue="models")


@transaction.atomic
def start_comparison(
    *,
    dataset: Dataset,
    captioners: Sequence[str],
    split: str = Split.TEST,
    images: int = DEFAULT_IMAGES,
    raters: int = DEFAULT_RATERS,
    user: User | None = None,
) -> Job:
    """Start the job that has each of `captioners` caption a sample of the split."""
    labels = comparable_captioners(dataset)
    names = list(dict.fromkeys(captioners))
    if unknown := [name for name in names if name not in labels]:
        raise MocoError(f"There is no captioner {unknown[0]!r}. Choose from: {', '.join(labels)}.")
    if not 2 <= len(names) <= MAX_CAPTIONERS:
        raise MocoError(f"Choose from 2 to {MAX_CAPTIONERS} different captioners.")
    if not 1 <= images <= MAX_IMAGES:
        raise MocoError(f"The sample can have from 1 to {MAX_IMAGES} images.")
    if not 1 <= raters <= MAX_RATERS:
        raise MocoError(f"Each pair can have from 1 to {MAX_RATERS} raters.")
    if not dataset.images.filter(split=split, excluded=False).exists():
        raise MocoError(f"The {split} split has no images.")
    if HUMAN in names and not dataset.has_captions_in(split):
        raise MocoError(f"The {split} split has no captions to serve as the human reference.")
    chosen = [{"name": name, "label": labels[name]} for name in names]
    comparison = dataset.comparisons.create(split=split, captioners=chosen, sample_size=images, raters=raters)
    job = COMPARISON.start(
        ComparisonParams(comparison.pk),
        title=f"Prepare a blind comparison on {split}",
        dataset=dataset,
        user=user,
        link=comparison.get_absolute_url(),
    )
    Comparison.objects.filter(pk=comparison.pk).update(job=job)
    return job


@transaction.atomic
def judge(*, pair: Pair, user: User, choice: str, false: Sequence[str] = ()) -> None:
    """Record or replace a judgement. `choice` and `false` name sides as this user was shown them."""
    if choice not in CHOICES:
        raise MocoError("Choose the left caption, the right one, or a tie.")
    if not pair.comparison.is_open:
        raise MocoError("This comparison has been closed, so your choice was not counted.")
    if not judgeable_pairs(pair.comparison.dataset, user).filter(pk=pair.pk).exists():
        raise MocoError("This pair is not open to you, so your choice was not counted.")
    Pair.objects.select_for_update().get(pk=pair.pk)  # Several people can have it on their screens.
    is_new = not pair.judgements.filter(user=user).exists()
    if is_new and pair.judgements.count() >= pair.comparison.raters:
        raise MocoError("Others have finished judging this pair meanwhile, so your choice was not counted.")
    first, second = ("right", "left") if is_swapped(pair, user) else ("left", "right")
    values = {
        "winner": {first: Judgement.Winner.FIRST, second: Judgement.Winner.SECOND}.get(
            choice, Judgement.Winner.TIE
        ),
        "first_is_false": first in false,
        "second_is_false": second in false,
    }
    judgement, _ = Judgement.objects.update_or_create(pair=pair, user=user, defaults=values)
    if is_new:
        count_judgement(pair.comparison.dataset_id, user, judgement.created_at)


def set_open(*, comparison: Comparison, is_open: bool) -> None:
    comparison.is_open = is_open
    comparison.save(update_fields=["is_open"])


def delete_comparison(*, comparison: Comparison) -> None:
    if comparison.job and comparison.job.is_active:
        raise MocoError("Its job is still at work. Cancel it or wait for it first.")
    comparison.delete()
