"""What is suggesting now, and how the team has used the suggestions so far."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import mean, median
from typing import Any

from django.db.models import Exists, OuterRef
from rapidfuzz.distance import Levenshtein

from captioning.captioners.checking.choice import ENDPOINT, checker_names
from captioning.captioners.labels import labels_obstacle
from captioning.captioners.outcomes import team_answers
from captioning.captioners.vlm import vlm_obstacle
from captioning.learning.live import captioned_images
from captioning.ml.encoders.families import FAMILY_NAMES, is_named_smolvlm
from captioning.models import Learning
from captioning.suggestions.model_choices import CHOICES
from captioning.training.data import MIN_IMAGES
from captioning.training.services.current_model import current_model
from datasets.core.captions import dedupe_key
from datasets.core.counts import cached_count
from datasets.models import Claim, Dataset, Suggestion
from datasets.models.suggestions import source_name, verdict

LATEST_CAPTIONS = 2000


@cached_count(above_images=20_000)
def suggestion_counts(dataset: Dataset) -> dict[str, int]:
    """Count the images that wait for captions, those of them with a suggestion, and those that lend."""
    waiting = dataset.images.filter(excluded=False, caption_count__lt=dataset.captions_per_image)
    waiting = waiting.exclude(split__in=dataset.blind_splits)
    return {
        "waiting": waiting.count(),
        "suggested": waiting.filter(Exists(Suggestion.objects.filter(image=OuterRef("pk")))).count(),
        "lenders": captioned_images(dataset).count(),
    }


def current_sources(dataset: Dataset, lenders: int) -> list[tuple[str, str]]:
    """Say what `auto` is set to write with, borrow from and check with, as pairs of a heading and a text."""
    learning = Learning.of(dataset)
    model = current_model(dataset)
    writers = [f"the trained model {model}"] if model else []
    if learning.endpoint_url and not (model and model.method == "vlm"):
        writers.append(f"{learning.endpoint_model} at the endpoint")
    elif not vlm_obstacle(dataset, learning):
        writers.append(f"{learning.vlm_name}, untuned")
    if not labels_obstacle(dataset):
        writers.append("the template for an image's labels")
    sources = [
        ("Writes", "; ".join(writers) or "no model"),
        (
            "Borrows from",
            f"{lenders:,} captioned images"
            if lenders >= MIN_IMAGES
            else f"none, until {MIN_IMAGES} images have captions",
        ),
        ("Checks", _checkers(dataset)),
    ]
    if dataset.has_paragraphs:
        sources[1] = "Borrows from", "none, since another image's paragraph is seldom true of this one"
    if not learning.refresh:
        sources.append(("Paused", "suggestions are not kept up to date, so only Pre-caption makes new ones"))
    return sources


def _checkers(dataset: Dataset) -> str:
    """Only a worker can read a model's kind, so this says the condition where the name does not settle it."""
    choices: list[str] = []
    for name in checker_names(dataset):
        if name == ENDPOINT:
            return f"{Learning.of(dataset).endpoint_model} at the endpoint"
        if is_named_smolvlm(name) or name in [choice.name for choice in CHOICES]:
            return ", or else ".join([*choices, name])
        choices.append(f"{name} if it is a {FAMILY_NAMES} model")
    return ", or else ".join([*choices, "no model"])


@cached_count(above_images=20_000)
def verdict_records(dataset: Dataset) -> list[dict[str, Any]]:
    """Count the suggestions that stood in the box and those that were kept, by their verdict."""
    kept_by_verdict = defaultdict(list)
    for offer, outcome in sorted(team_answers(dataset), key=lambda answer: -answer.offer["confidence"]):
        kept_by_verdict[verdict(offer["confidence"], offer["log_odds"])].append(outcome.was_kept)
    return [
        {"verdict": words, "offered": len(kept), "kept": sum(kept)} for words, kept in kept_by_verdict.items()
    ]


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
        for name in {offer["model"] for offer in offered}:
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
