"""Scores for a set of captions, with the per-image statistics that intervals and tests need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from captioning.metrics import meteor, spice
from captioning.metrics.formulas import CORE_METRICS, METRICS, score_from, statistics_name
from captioning.metrics.index import ReferenceIndex
from captioning.metrics.java import JavaOptions, Unavailable
from worker.errors import MocoError

# Raise the last number whenever a change could move a score.
SCORER_VERSION = "pycocoevalcap-1.2/moco-1"

_JAVA_SCORERS = {"METEOR": meteor, "SPICE": spice}
_MAX_HUMAN_ROUNDS = 5
_DEFAULT_JAVA = JavaOptions()


@dataclass(frozen=True)
class Scores:
    """`statistics` has one row an image for each metric that ran; `unavailable` says why others did not."""

    statistics: dict[str, np.ndarray]
    unavailable: dict[str, str] = field(default_factory=dict)

    @property
    def scores(self) -> dict[str, float]:
        return {name: float(score_from(name, rows.sum(axis=0))) for name, rows in self.statistics.items()}

    @property
    def per_image(self) -> dict[str, list[float]]:
        return {name: score_from(name, rows).tolist() for name, rows in self.statistics.items()}

    def subset(self, images: Sequence[int]) -> "Scores":
        """The images at these positions. CIDEr keeps the whole set's document frequencies."""
        if not len(images):
            raise MocoError("There are no images to score.")
        return Scores({name: rows[list(images)] for name, rows in self.statistics.items()}, self.unavailable)


def score_captions(
    candidates: Sequence[str],
    references: Sequence[Sequence[str]],
    metrics: Iterable[str] = CORE_METRICS,
    *,
    java: JavaOptions = _DEFAULT_JAVA,
    index: ReferenceIndex | None = None,
) -> Scores:
    """Score one raw caption an image against its raw references. Pass `index` to reuse their preparation."""
    names = metric_names(metrics)
    core = (index or ReferenceIndex(references)).statistics(candidates)
    return _with_java_metrics(names, core, candidates, references, java)


def human_scores(
    references: Sequence[Sequence[str]],
    metrics: Iterable[str] = CORE_METRICS,
    *,
    java: JavaOptions = _DEFAULT_JAVA,
) -> Scores:
    """Each reference in turn scored against the others, over the images that have two or more."""
    names = metric_names(metrics)
    images = [list(captions) for captions in references if len(captions) > 1]
    if not images:
        return Scores({}, dict.fromkeys(names, "No image has two references. Add a second caption to some."))
    rounds = min(max(map(len, images)), _MAX_HUMAN_ROUNDS)
    candidates: list[str] = []
    others: list[list[str]] = []
    core = []
    for turn in range(rounds):
        rest = [captions.copy() for captions in images]
        held_out = [captions.pop(turn % len(captions)) for captions in rest]
        core.append(ReferenceIndex(rest).statistics(held_out))
        candidates += held_out
        others += rest
    joined = {name: np.concatenate([each[name] for each in core]) for name in core[0]}
    result = _with_java_metrics(names, joined, candidates, others, java)
    averaged = {
        name: rows.reshape(rounds, len(images), -1).mean(axis=0) for name, rows in result.statistics.items()
    }
    return Scores(averaged, result.unavailable)


def unavailable_metrics(java: JavaOptions = _DEFAULT_JAVA) -> dict[str, str]:
    """The metrics that cannot run on this machine, each with the reason and the remedy."""
    reasons = {}
    for name, scorer in _JAVA_SCORERS.items():
        try:
            scorer.requirements(java)
        except Unavailable as error:
            reasons[name] = str(error)
    return reasons


def metric_names(typed: Iterable[str]) -> list[str]:
    """pycocoevalcap's names for metrics as people type them: "bleu", "BLEU-4", "rouge", "CIDEr-D"."""
    spellings = {name.lower().replace("_", ""): [name] for name in METRICS}
    spellings |= {"bleu": list(METRICS[:4]), "rouge": ["ROUGE_L"], "ciderd": ["CIDEr"], "all": list(METRICS)}
    wanted = set()
    for name in typed:
        spelling = "".join(filter(str.isalnum, name.lower()))
        if spelling not in spellings:
            raise MocoError(f"“{name}” is not a metric. Choose from {', '.join(METRICS)}.")
        wanted.update(spellings[spelling])
    return [name for name in METRICS if name in wanted]


def _with_java_metrics(
    names: list[str],
    core: dict[str, np.ndarray],
    candidates: Sequence[str],
    references: Sequence[Sequence[str]],
    java: JavaOptions,
) -> Scores:
    statistics, unavailable = {}, {}
    for name in names:
        if name not in _JAVA_SCORERS:
            statistics[name] = core[statistics_name(name)]
            continue
        try:
            statistics[name] = _JAVA_SCORERS[name].statistics(candidates, references, java)
        except Unavailable as error:
            unavailable[name] = str(error)
    return Scores(statistics, unavailable)
