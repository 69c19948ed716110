"""What a blind comparison found. A tie counts as half a win."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from captioning.metrics.agreement import Agreement, Share, rater_agreement, wilson_interval
from captioning.models import Comparison, Judgement
from datasets.core.tables import Score, Table, Value

POINTS: dict[str, float] = {
    Judgement.Winner.FIRST: 1.0,
    Judgement.Winner.TIE: 0.5,
    Judgement.Winner.SECOND: 0.0,
}


@dataclass(frozen=True)
class Standing:
    name: str
    label: str
    win_rate: Share | None
    false_share: Share | None
    wins: int
    ties: int
    losses: int
    images: int


@dataclass(frozen=True)
class Match:
    """How often the first captioner beat the second."""

    first: str
    second: str
    win_rate: Share | None


@dataclass(frozen=True)
class Result:
    standings: list[Standing]  # best first
    matches: list[Match]
    judgements: int
    wanted: int
    raters: int
    choice_agreement: Agreement | None
    false_agreement: Agreement | None

    def table(self, warnings: Sequence[str]) -> Table:
        header = ["Captioner", "Win rate", "False"]
        header += ["Wins", "Ties", "Losses", "Images", "Alpha of choices", "Alpha of false marks"]
        alphas = [
            agreement and agreement.alpha for agreement in (self.choice_agreement, self.false_agreement)
        ]
        rows: list[list[Value]] = [
            [
                standing.label,
                _score(standing.win_rate, "wins"),
                _score(standing.false_share, "false", lower_is_better=True),
                *(standing.wins, standing.ties, standing.losses, standing.images),
                *alphas,
            ]
            for standing in self.standings
        ]
        title = "A blind comparison by people. A tie is half a win."
        return Table(header, rows, [warnings] * len(rows), title=title)


def _score(share: Share | None, contest: str, *, lower_is_better: bool = False) -> Score | None:
    return Score(share.value, (share.low, share.high), contest, lower_is_better) if share else None


def result_of(comparison: Comparison) -> Result:
    labels = [captioner["label"] for captioner in comparison.captioners]
    # Each of these maps an image's id to what its judgements say.
    points: list[dict[int, list[float]]] = [defaultdict(list) for _ in labels]
    against: dict[tuple[int, int], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    # A person can meet one caption in several pairs. It is false to them if they marked it in any.
    marks: list[dict[int, Counter[int]]] = [defaultdict(Counter) for _ in labels]
    choices: dict[int, list[str]] = defaultdict(list)
    judgements = list(Judgement.objects.filter(pair__comparison=comparison).select_related("pair"))
    for judgement in judgements:
        pair = judgement.pair
        won = POINTS[judgement.winner]
        choices[pair.pk].append(judgement.winner)
        against[pair.first, pair.second][pair.image_id].append(won)
        points[pair.first][pair.image_id].append(won)
        points[pair.second][pair.image_id].append(1 - won)
        marks[pair.first][pair.image_id][judgement.user_id] += judgement.first_is_false
        marks[pair.second][pair.image_id][judgement.user_id] += judgement.second_is_false
    is_false = [[[count > 0 for count in by_user.values()] for by_user in own.values()] for own in marks]
    standings = []
    for captioner, own, verdicts in zip(comparison.captioners, points, is_false, strict=True):
        outcomes = Counter(outcome for won in own.values() for outcome in won)
        shares = wilson_interval(own.values()), wilson_interval(verdicts)
        counts = outcomes[1.0], outcomes[0.5], outcomes[0.0], len(own)
        standings.append(Standing(captioner["name"], captioner["label"], *shares, *counts))
    standings.sort(key=lambda standing: -standing.win_rate.value if standing.win_rate else 1)
    return Result(
        standings=standings,
        matches=[
            Match(labels[first], labels[second], wilson_interval(own.values()))
            for (first, second), own in sorted(against.items())
        ],
        judgements=len(judgements),
        wanted=comparison.pairs.count() * comparison.raters,
        raters=len({judgement.user_id for judgement in judgements}),
        choice_agreement=rater_agreement(choices.values()),
        false_agreement=rater_agreement(marks for own in is_false for marks in own),
    )
