"""How the team has used the suggestions so far."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import mean, median

from rapidfuzz.distance import Levenshtein

from datasets.core.captions import dedupe_key
from datasets.models import Claim, Dataset
from datasets.models.suggestions import source_name

LATEST_CAPTIONS = 2000


@dataclass
class SourceRecord:
    """How people took one source's suggestions."""

    name: str
    offered: int = 0  # claims that it was on
    accepted: int = 0
    distances: list[int] = field(default_factory=list)  # in characters, for each caption begun from it
    seconds: list[float] = field(default_factory=list)

    @property
    def edited(self) -> int:
        return len(self.distances) - self.accepted

    @property
    def mean_distance(self) -> float | None:
        return mean(self.distances) if self.distances else None

    @property
    def median_seconds(self) -> float | None:
        return median(self.seconds) if self.seconds else None


def real_work(dataset: Dataset) -> tuple[list[SourceRecord], SourceRecord]:
    """A record for each source, and one for captions typed from nothing. Text counts as first submitted.

    Only the latest captions are read, which also keeps the record about today's models.
    """
    records: dict[str, SourceRecord] = defaultdict(lambda: SourceRecord(""))
    typed = SourceRecord("Typed from nothing")
    claims = dataset.claims.filter(state=Claim.State.SUBMITTED, is_rework=False)
    fields = (
        "suggestions",
        "answer",
        "caption__suggestion_model",
        "caption__suggestion_text",
        "caption__seconds",
    )
    for offered, text, source, suggested, seconds in claims.order_by("-id").values_list(*fields)[
        :LATEST_CAPTIONS
    ]:
        for name in {each["model"] for each in offered}:
            records[name].name = source_name(name)
            records[name].offered += 1
        record = records[source] if source else typed
        if source:
            record.distances.append(Levenshtein.distance(suggested, text))
            record.accepted += dedupe_key(suggested) == dedupe_key(text)
        else:
            typed.offered += 1
        if seconds is not None:
            record.seconds.append(seconds)
    return sorted(records.values(), key=lambda record: -record.offered), typed
