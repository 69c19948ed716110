"""What models learn from and what they write."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Candidate(NamedTuple):
    text: str
    confidence: float  # 0 to 1; comparable within one model only


@dataclass(frozen=True)
class Examples:
    """Images as their hashes and encoder features, each with its captions. New images have none."""

    hashes: list[str]
    features: np.ndarray
    captions: list[list[str]]

    def __len__(self) -> int:
        return len(self.hashes)

    def take(self, rows: Sequence[int]) -> "Examples":
        return Examples(
            [self.hashes[row] for row in rows],
            self.features[list(rows)],
            [self.captions[row] for row in rows],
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
    prompts: Sequence[str] = ()  # for MAE; with none, they are drawn from the training captions
