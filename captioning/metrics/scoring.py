"""Scores for a set of captions, with the per-image statistics that intervals and tests need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from captioning.metrics import meteor, spice
from captioning.metrics.bleu import bleu_score
from captioning.metrics.index import ReferenceIndex
from captioning.metrics.java import JavaOptions, Unavailable
from captioning.metrics.meteor import meteor_score
from captioning.metrics.tokenizer import tokenize, tokenizer_for
from moco_common.errors import MocoError

METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr", "SPICE")
JAVA_METRICS = ("METEOR", "SPICE")
CORE_METRICS = tuple(name for name in METRICS if name not in JAVA_METRICS)
# Raise the last number whenever a change could move a score.
SCORER_VERSION = "pycocoevalcap-1.2/moco-1"

_JAVA_SCORERS = {"METEOR": meteor, "SPICE": spice}
_MAX_HUMAN_ROUNDS = 5
_DEFAULT_JAVA = JavaOptions()


def scorer_version(references: Sequence[Sequence[str]]) -> str:
    """Return SCORER_VERSION, with a mark where these references are not split as pycocoevalcap would."""
    is_usual = tokenizer_for(text for captions in references for text in captions) is tokenize
    return SCORER_VERSION if is_usual else f"{SCORER_VERSION}/any-script"


def statistics_name(metric: str) -> str:
    return "Bleu" if metric.startswith("Bleu") else metric


def score_from(metric: str, statistics: np.ndarray) -> np.ndarray:
    """Score the statistics on the last axis. They add up, so this serves an image and a corpus alike."""
    if metric.startswith("Bleu"):
        return bleu_score(statistics, order=int(metric[-1]))
    if metric == "METEOR":
        return meteor_score(statistics)
    return statistics[..., 0] / statistics[..., 1]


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


@dataclass(frozen=True)
class CaptionSet:
    candidates: Sequence[str]
    references: Sequence[Sequence[str]]
    index: ReferenceIndex | None = None


def score_captions(
    candidates: Sequence[str],
    references: Sequence[Sequence[str]],
    metrics: Iterable[str] = CORE_METRICS,
    *,
    java: JavaOptions = _DEFAULT_JAVA,
    index: ReferenceIndex | None = None,
) -> Scores:
    """Score one raw caption an image against its raw references. Pass `index` to reuse their preparation."""
    return score_together([CaptionSet(candidates, references, index)], metrics, java=java)[0]


def score_together(
    sets: Sequence[CaptionSet], metrics: Iterable[str] = CORE_METRICS, *, java: JavaOptions = _DEFAULT_JAVA
) -> list[Scores]:
    """As `score_captions` on each set. Java is slow to start, so each of its scorers runs once for all."""
    names = metric_names(metrics)
    core = []
    for caption_set in sets:
        index = caption_set.index or ReferenceIndex(caption_set.references)
        core.append(index.statistics(caption_set.candidates))
    unavailable = {}
    for name in _JAVA_SCORERS:
        if name in names and sets:
            try:
                for statistics, rows in zip(core, _java_statistics(name, sets, java), strict=True):
                    statistics[name] = rows
            except Unavailable as error:
                unavailable[name] = str(error)
    available = [name for name in names if name not in unavailable]
    results = []
    for statistics in core:
        by_metric = {name: statistics[statistics_name(name)] for name in available}
        results.append(Scores(by_metric, unavailable))
    return results


def mean_scores(results: Sequence[Scores]) -> Scores:
    """Each image's statistics, averaged over several sets of captions for the same images."""
    first = results[0]
    means = {
        name: np.mean([result.statistics[name] for result in results], axis=0) for name in first.statistics
    }
    return Scores(means, first.unavailable)


def leave_one_out(references: Sequence[Sequence[str]]) -> list[CaptionSet]:
    """Each reference in turn against the others, over the images that have two or more."""
    images = [captions for captions in references if len(captions) > 1]
    rounds = []
    for turn in range(min(max(map(len, images), default=0), _MAX_HUMAN_ROUNDS)):
        rest = [list(captions) for captions in images]
        rounds.append(CaptionSet([captions.pop(turn % len(captions)) for captions in rest], rest))
    return rounds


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


def _java_statistics(name: str, sets: Sequence[CaptionSet], java: JavaOptions) -> list[np.ndarray]:
    """These scorers judge each image alone, so a caption that recurs is asked about once."""
    references = (text for caption_set in sets for captions in caption_set.references for text in captions)
    if not java.is_english or tokenizer_for(references) is not tokenize:
        raise Unavailable(f"{name} is made only for English, and these captions are in another language.")
    asked: dict[tuple[str, tuple[str, ...]], int] = {}
    places = [
        [
            asked.setdefault((candidate, tuple(captions)), len(asked))
            for candidate, captions in zip(caption_set.candidates, caption_set.references, strict=True)
        ]
        for caption_set in sets
    ]
    rows = _JAVA_SCORERS[name].statistics([text for text, _ in asked], [own for _, own in asked], java)
    return [rows[set_places] for set_places in places]
