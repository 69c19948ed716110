"""What the team did with the suggestions that started in the box, which is what confidence learns from."""

from collections import defaultdict
from typing import NamedTuple

from django.db.models import BooleanField, ExpressionWrapper

from captioning.retrieval.confidence import Outcome, fit_shift
from datasets.core.suggestions import Offer, prefilled
from datasets.models import Caption, Claim, Dataset
from datasets.review.records import team_stats
from datasets.review.selectors import is_reworked
from moco_common.english import content_words

LATEST_CLAIMS = 2000
PASSED_OVER_WEIGHT = 0.5  # People also pass over a true sentence that they would have put otherwise.


class Answer(NamedTuple):
    """A suggestion of `auto` that started in the box or was picked, and what became of it."""

    offer: Offer
    outcome: Outcome


def confidence_shifts(dataset: Dataset) -> dict[str, float]:
    """Return what the team's record adds to the log-odds of each source, by the source's name."""
    by_source = defaultdict(list)
    for offer, outcome in team_answers(dataset):
        by_source[offer["model"]].append(outcome)
    return {source: fit_shift(outcomes) for source, outcomes in by_source.items()}


def team_answers(dataset: Dataset) -> list[Answer]:
    """Return the latest answers, without attention checks and the work of careless people."""
    careless = [person.user for person in team_stats(dataset)[1].values() if person.concerns]
    claims = dataset.claims.filter(state=Claim.State.SUBMITTED, is_rework=False, attention="")
    claims = claims.exclude(user__in=careless).exclude(caption=None)
    claims = claims.annotate(was_returned=ExpressionWrapper(is_reworked("caption__"), BooleanField()))
    rows = claims.order_by("-id").values_list(
        "suggestions", "caption__text", "caption__suggestion_text", "caption__status", "was_returned"
    )
    answers = []
    for offers, text, began_from, status, was_returned in rows[:LATEST_CLAIMS]:
        # A source that never passes would otherwise never get a record, so one that was picked counts too.
        picked = next((offer for offer in offers if offer["text"] == began_from), None)
        offer = prefilled(offers) or picked
        if offer and offer.get("log_odds") is not None:
            is_refused = was_returned or status in (Caption.Status.RETURNED, Caption.Status.DELETED)
            answers.append(Answer(offer, _outcome(offer, text, began_from, is_refused)))
    return answers


def _outcome(offer: Offer, text: str, began_from: str, is_refused: bool) -> Outcome:
    """A suggestion was kept if all that it said is still in a caption that no reviewer has refused."""
    is_kept = content_words(offer["text"]) <= content_words(text)
    was_used = is_kept or began_from == offer["text"]
    return Outcome(offer["log_odds"], is_kept and not is_refused, 1.0 if was_used else PASSED_OVER_WEIGHT)
