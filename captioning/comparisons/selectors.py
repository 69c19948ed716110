"""What can be compared, and which pair a person judges next."""

from typing import Any, NamedTuple

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.utils.crypto import salted_hmac

from captioning.captioners.registry import list_captioners
from captioning.models import Comparison, Evaluation, Judgement, Pair
from datasets.core.borrowing import is_own_or_lent
from datasets.core.permissions import hidden_splits
from datasets.models import Caption, Dataset, Flag, Role, User

HUMAN = "human"
FILE_PREFIX = "file:"  # before the id of a results file's evaluation


class Side(NamedTuple):
    text: str
    is_false: bool
    is_chosen: bool


def comparable_captioners(dataset: Dataset) -> dict[str, str]:
    """Map each name to its label: the human reference, the captioners, and the uploaded results files."""
    files = dataset.evaluations.filter(source=Evaluation.Source.FILE).exclude(references_hash="")
    labels = {HUMAN: "Human reference"}
    for spec in list_captioners(dataset):
        labels[spec.name] = f"{spec.label} (oracle)" if spec.oracle else spec.label
    for file in files:
        labels[f"{FILE_PREFIX}{file.pk}"] = f"{file.label} (file, {file.split})"
    return labels


def could_sway(dataset: Dataset, splits: list[str], writers: Q) -> Q:
    """Match the pairs of blind images that lack captions, or have one that one of `writers` can still edit.

    Whoever reads such a pair could carry its words into a reference.
    """
    editable = Caption.objects.filter(writers, image=OuterRef("image")).exclude(status=Caption.Status.DELETED)
    is_unfinished = Q(image__caption_count__lt=dataset.captions_per_image)
    return Q(image__split__in=splits) & (is_unfinished | Q(Exists(editable)))


def held_back_pairs(comparison: Comparison) -> QuerySet[Pair]:
    """Return the pairs that the rule for blind splits keeps from some or all annotators."""
    dataset = comparison.dataset
    return comparison.pairs.filter(could_sway(dataset, dataset.blind_splits, Q(author__role=Role.ANNOTATOR)))


def judgeable_pairs(dataset: Dataset, user: User) -> QuerySet[Pair]:
    pairs = Pair.objects.filter(comparison__dataset=dataset, comparison__is_open=True, image__excluded=False)
    flagged = Flag.objects.filter(image=OuterRef("image"), resolved_at=None)
    pairs = pairs.filter(~Exists(flagged)).exclude(author_id=user.pk)
    sources = Caption.objects.all() if user.can_review else None
    pairs = pairs.filter(is_own_or_lent("first_source", sources), is_own_or_lent("second_source", sources))
    return pairs.exclude(could_sway(dataset, hidden_splits(user, dataset), Q(author=user)))


def waiting_pairs(dataset: Dataset, user: User) -> QuerySet[Any]:
    """Return the pairs that this person has not judged and that have too few `ratings`."""
    own = Judgement.objects.filter(pair=OuterRef("pk"), user=user)
    pairs = judgeable_pairs(dataset, user).filter(~Exists(own)).annotate(ratings=Count("judgements"))
    return pairs.filter(ratings__lt=F("comparison__raters"))


def next_pair(dataset: Dataset, user: User) -> Pair | None:
    """Each person has their own order. Pairs that others have begun come first, to measure agreement."""
    rows = waiting_pairs(dataset, user).values_list("id", "comparison", "ratings")
    best = min(rows, key=lambda row: (row[1], -row[2], _lot(row[0], user)), default=None)
    return best and Pair.objects.select_related("image").filter(pk=best[0]).first()


def _lot(pair_id: int, user: User) -> bytes:
    return salted_hmac("judging", f"{pair_id}:{user.pk}").digest()


def is_swapped(pair: Pair, user: User) -> bool:
    """Say whether the person sees the second caption on the left. It is fixed, and cannot be guessed."""
    return bool(_lot(pair.pk, user)[-1] % 2)


def sides(pair: Pair, user: User) -> list[Side]:
    """Return the left and the right caption as this person sees them, with any judgement of theirs."""
    own = pair.judgements.filter(user=user).first() or Judgement()
    both = [
        Side(pair.first_text, own.first_is_false, own.winner == Judgement.Winner.FIRST),
        Side(pair.second_text, own.second_is_false, own.winner == Judgement.Winner.SECOND),
    ]
    return both[::-1] if is_swapped(pair, user) else both


def own_judgements(dataset: Dataset, user: User) -> QuerySet[Judgement]:
    return Judgement.objects.filter(user=user, pair__in=judgeable_pairs(dataset, user))
