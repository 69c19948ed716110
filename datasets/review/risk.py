"""Which captions are most likely to be bad, and why."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Case, F, FloatField, Q, QuerySet, Value, When

from datasets.models import Caption, CaptionFit, Dataset, Origin
from datasets.review.records import HASTY_SECONDS, MIN_CAPTIONS, team_stats

# A caption's risk is the sum of its signs' weights, plus up to this as its fit falls from 1 to 0.
# A caption that fits no better than a random one thus comes before a typical one with every other sign.
FIT_WEIGHT = 4.0
UNSCORED = 0.25  # the share of that weight for a caption whose fit is not known yet


class Risk:
    def __init__(self, dataset: Dataset) -> None:
        team, people = team_stats(dataset)
        flagged = [person.user for person in people.values() if person.concerns]
        new = [person.user for person in people.values() if person.captions < MIN_CAPTIONS]
        hasty = max(HASTY_SECONDS, (team.median_seconds or 0) / 4)
        self._signs = {
            "poor fit": (Q(fit__score__lt=CaptionFit.POOR), 0.0),  # The fit's own term weighs this.
            "doubtful detail": (Q(fit__confidence__lt=CaptionFit.DOUBTFUL), 1.0),
            "flagged author": (Q(author__in=flagged), 0.8),
            "very fast": (Q(seconds__lt=hasty), 0.5),
            "suggestion unchanged": (Q(origin=Origin.ACCEPTED), 0.3),
            "new author": (Q(author__in=new), 0.3),
        }

    def riskiest_first(self, captions: QuerySet[Caption]) -> QuerySet[Caption]:
        return captions.order_by(self._score().desc(), "id")

    def _score(self) -> Any:
        shortfall = Case(
            When(fit__score__lt=1, then=1.0 - F("fit__score")),
            When(fit__score__gte=1, then=Value(0.0)),
            default=Value(UNSCORED),
            output_field=FloatField(),
        )
        signs = (
            Case(When(sign, then=Value(weight)), default=Value(0.0)) for sign, weight in self._signs.values()
        )
        return sum(signs, FIT_WEIGHT * shortfall)

    def explain(self, captions: Sequence[Caption]) -> None:
        """Give each of a few captions the attribute `risks`, with the names of its signs."""
        rows = Caption.objects.filter(id__in=[caption.pk for caption in captions]).values_list(
            "id", flat=True
        )
        having = {name: set(rows.filter(sign)) for name, (sign, _) in self._signs.items()}
        for caption in captions:
            vars(caption)["risks"] = [name for name, ids in having.items() if caption.pk in ids]
