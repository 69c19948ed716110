"""Each person's record in a dataset, and the signs of careless work in it.

Totals come from the daily tallies, and everything else from a person's latest captions. So the cost does not
grow with the dataset, and someone who has improved is no longer flagged.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from statistics import median

from django.db.models import BooleanField, ExpressionWrapper, F, Q, QuerySet

from datasets.models import Caption, CaptionFit, Claim, Dataset, Origin, User
from datasets.review.selectors import fixed_by_hand, is_reworked
from worker.db.prepared import Prepared

LATEST = 100  # captions and checks of each person
PACE_DAYS = 7
MIN_CAPTIONS = 20  # Fewer say too little about a person.
MIN_REVIEWED = 10
MIN_FAILED_CHECKS = 2  # Anyone can slip once.
HASTY_SECONDS = 2  # too short to look at an image and read a sentence


@dataclass
class WorkStats:
    user: User | None = None
    days: Counter[date] = field(default_factory=Counter)
    origins: Counter[str] = field(default_factory=Counter)
    outcomes: Counter[str] = field(default_factory=Counter)  # approved, fixed, returned, deleted, unreviewed
    checks: Counter[str] = field(default_factory=Counter)  # passed, failed
    seconds: list[float] = field(default_factory=list)
    fits: list[float] = field(default_factory=list)
    concerns: list[str] = field(default_factory=list)

    @property
    def captions(self) -> int:
        return self.days.total()

    @property
    def latest(self) -> int:
        return self.origins.total()

    @property
    def check_count(self) -> int:
        return self.checks.total()

    @property
    def per_day(self) -> float:
        """Return the mean number of captions over the days that have any."""
        return self.captions / max(1, len(self.days))

    @property
    def median_seconds(self) -> float | None:
        return median(self.seconds) if self.seconds else None

    @property
    def median_fit(self) -> float | None:
        return median(self.fits) if self.fits else None

    @property
    def poor_fits(self) -> int:
        return sum(score < CaptionFit.POOR for score in self.fits)

    @property
    def reviewed(self) -> int:
        return self.outcomes.total() - self.outcomes["unreviewed"]

    @property
    def rejected(self) -> int:
        return self.outcomes["returned"] + self.outcomes["deleted"]

    @property
    def percentages(self) -> list[float]:
        """Return the percentages of unchanged suggestions, edited ones and typed captions."""
        origins = Origin.ACCEPTED, Origin.EDITED, Origin.TYPED
        return [100 * self.origins[origin] / max(1, self.latest) for origin in origins]

    def recent_pace(self, today: date) -> float:
        """Return the captions per calendar day over the last week, or since work began."""
        span = max(1, min(PACE_DAYS, (today - min(self.days, default=today)).days + 1))
        return sum(self.days[today - timedelta(back)] for back in range(span)) / span


@Prepared
def _latest_answers(dataset: int, user: int) -> QuerySet[Claim]:
    is_answered = Q(state=Claim.State.SUBMITTED) | Q(attention=Claim.Attention.FAILED)
    claims = Claim.objects.filter(is_answered, dataset=dataset, user=user, is_rework=False)
    facts = claims.only("attention", "caption").annotate(
        origin=F("caption__origin"),
        seconds=F("caption__seconds"),
        status=F("caption__status"),
        changer=F("caption__changed_by"),
        fit=F("caption__fit__score"),
        was_returned=ExpressionWrapper(is_reworked("caption__"), BooleanField()),
        is_reworded=ExpressionWrapper(~Q(answer=F("caption__text")), BooleanField()),
    )
    return facts.order_by("-id")[:LATEST]


def _outcome(facts: dict, user_id: int, fixed: Container[int]) -> str:
    if facts["was_returned"] or facts["status"] == Caption.Status.RETURNED:
        return "returned"
    if facts["status"] == Caption.Status.DELETED and facts["changer"] != user_id:
        return "deleted"
    if facts["status"] == Caption.Status.APPROVED:
        return "fixed" if facts["caption_id"] in fixed else "approved"
    return "unreviewed"


def team_stats(dataset: Dataset) -> tuple[WorkStats, dict[str, WorkStats]]:
    """Return the whole team's record, and by name the record of each person who has worked in the dataset."""
    team = WorkStats()
    days = defaultdict[int, Counter[date]](Counter)
    for user_id, day, captions in dataset.work_days.values_list("user", "day", "captions"):
        days[user_id][day] = captions
        team.days[day] += captions
    people = {}
    for user in User.objects.filter(id__in=list(days)).order_by("username"):
        own = people[user.username] = WorkStats(user, days[user.pk])
        answers = [vars(claim) for claim in _latest_answers(dataset=dataset.pk, user=user.pk)]
        approved = [facts for facts in answers if facts["status"] == Caption.Status.APPROVED]
        fixed = fixed_by_hand([facts["caption_id"] for facts in approved if facts["is_reworded"]])
        for facts in answers:
            for stats in own, team:
                if facts["attention"]:
                    stats.checks[facts["attention"]] += 1
                if facts["origin"]:
                    stats.origins[facts["origin"]] += 1
                    stats.outcomes[_outcome(facts, user.pk, fixed)] += 1
                    if facts["seconds"] is not None:
                        stats.seconds.append(facts["seconds"])
                    if facts["fit"] is not None:
                        stats.fits.append(facts["fit"])
    for own in people.values():
        own.concerns = concerns(own, [other for other in people.values() if other is not own])
    return team, people


def _untouched_share(stats: WorkStats) -> float | None:
    return stats.origins[Origin.ACCEPTED] / stats.latest if stats.latest >= MIN_CAPTIONS else None


def _usual_seconds(stats: WorkStats) -> float | None:
    return stats.median_seconds if len(stats.seconds) >= MIN_CAPTIONS else None


def _poor_share(stats: WorkStats) -> float | None:
    return stats.poor_fits / len(stats.fits) if len(stats.fits) >= MIN_CAPTIONS else None


def _rejected_share(stats: WorkStats) -> float | None:
    return stats.rejected / stats.reviewed if stats.reviewed >= MIN_REVIEWED else None


def concerns(own: WorkStats, others: Sequence[WorkStats]) -> list[str]:
    """Return a sentence for each way in which a person's work looks careless."""

    def compare(measure: Callable[[WorkStats], float | None]) -> tuple[float | None, float | None]:
        theirs = [value for other in others if (value := measure(other)) is not None]
        return measure(own), median(theirs) if theirs else None

    def against(usual: float | None, form: str = "{:.0%}") -> str:
        return "." if usual is None else f", against {form.format(usual)} for the others."

    found = []
    failed = own.checks["failed"]
    checks = own.checks.total()
    if failed >= MIN_FAILED_CHECKS and 3 * failed >= checks:
        found.append(f"Failed {failed} of {checks} attention checks.")
    share, usual = compare(_untouched_share)
    if share is not None and (share >= 0.98 if usual is None else share >= min(0.98, max(0.8, usual + 0.4))):
        found.append(f"Left the suggestion unchanged in {share:.0%} of captions{against(usual)}")
    seconds, usual = compare(_usual_seconds)
    if seconds is not None and seconds < max(HASTY_SECONDS, (usual or 0) / 4):
        found.append(f"Takes {seconds:.1f} seconds for a caption{against(usual, '{:.1f}')}")
    share, usual = compare(_poor_share)
    if share is not None and share >= max(0.25, 3 * (usual or 0)):
        found.append(f"{share:.0%} of captions fit their image poorly{against(usual)}")
    share, usual = compare(_rejected_share)
    if share is not None and share >= max(0.4, 2 * (usual or 0)):
        found.append(f"{share:.0%} of reviewed captions were returned or deleted{against(usual)}")
    return found
