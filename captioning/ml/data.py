"""The data that models learn from, and the captions that they generate."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

from captioning.metrics import tokenize

LOAD_SIDE = 1024  # Images are shrunk to this as they are decoded, which is much faster for large JPEGs.

Ranked = TypeVar("Ranked", bound=tuple)  # its first field is its text


class Candidate(NamedTuple):
    text: str
    confidence: float  # 0 to 1; comparable within one model only


class CheckedWord(NamedTuple):
    """How a content word looks to a model that describes the image, and has read the words before it."""

    start: int
    end: int
    log_probability: float
    entropy: float  # of the choice that the model had there
    alternatives: list[str]  # the words that it thought likeliest
    wrong_log_odds: float | None = None  # from the model's probe, if it has one


class Check(NamedTuple):
    """What a checker made of one sentence about one image."""

    log_odds: float  # of Yes against No, when it is asked whether the image shows that
    words: list[CheckedWord]
    phrase_log_odds: list[float]  # the same question for each phrase alone, where there is no probe

    @property
    def is_probed(self) -> bool:
        return any(word.wrong_log_odds is not None for word in self.words)

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Check":
        log_odds, words, phrase_log_odds = stored
        return cls(log_odds, [CheckedWord(*word) for word in words], phrase_log_odds)


@dataclass(frozen=True)
class Examples:
    """Images as their hashes and encoder features, each with its captions. New images have none."""

    hashes: list[str]
    features: np.ndarray
    captions: list[list[str]]
    pictures: Sequence[Callable[[], Image.Image]] = ()  # each loads one, for a method that reads pixels

    def __len__(self) -> int:
        return len(self.hashes)

    def take(self, rows: Sequence[int]) -> "Examples":
        return Examples(
            [self.hashes[row] for row in rows],
            self.features[list(rows)],
            [self.captions[row] for row in rows],
            [self.pictures[row] for row in rows] if self.pictures else (),
        )

    @property
    def texts(self) -> list[str]:
        return [text for captions in self.captions for text in captions]

    @property
    def owners(self) -> np.ndarray:
        """The row of the image that each of `texts` describes."""
        return np.repeat(np.arange(len(self)), [len(captions) for captions in self.captions])


@dataclass(frozen=True)
class TrainingData:
    """Every image here has a caption, and no hash comes twice."""

    training: Examples
    validation: Examples
    text_vectors: Callable[[Sequence[str], str], np.ndarray]  # from sentences and an encoder's name
    prompts: Sequence[str] = ()  # for MAE; with none, they are drawn from the training captions
    # Labels are kept out of Examples, so that no model can read one as it captions.
    labels: Mapping[str, list[str]] = field(default_factory=dict)  # by image hash
    knowledge: Mapping[str, list[str]] = field(default_factory=dict)  # sentences, by `class_key` of a label


class Beam(NamedTuple):
    tokens: list[int]  # without the end token
    score: float  # the mean log-probability of its tokens, the end token included


def deduplicate(ranked: Iterable[Ranked], count: int | None = None) -> list[Ranked]:
    """Keep the first `count` candidates that differ in more than case and punctuation."""
    found: dict[tuple[str, ...], Ranked] = {}
    for candidate in ranked:
        found.setdefault(tuple(tokenize(candidate[0])), candidate)
        if len(found) == count:
            break
    return list(found.values())
