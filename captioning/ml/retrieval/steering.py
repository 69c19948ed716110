"""Finding the captions that say what a person typed and also fit the image. Plain NumPy."""

from collections.abc import Sequence

import numpy as np

from captioning.metrics import tokenize
from captioning.ml.data import Candidate, Examples, deduplicate
from captioning.ml.encoders.vectors import TextEncoding
from captioning.ml.retrieval.consensus import joint_space

FIT_WEIGHT = 0.6
WORDS_WEIGHT = 0.4  # of the share of typed words that a caption has
TRUSTED_IMAGES = 100
SHORTLIST = 200
_STEM = 5  # letters, so that "truck" is found in "trucks"


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM] for word in tokenize(text)}


class CaptionFinder:
    def __init__(self, memory: Examples, encode: TextEncoding) -> None:
        self.space, self.images = joint_space(memory, encode), len(memory)
        self.images_of: dict[str, set[str]] = {}
        for sha256, captions in zip(memory.hashes, memory.captions, strict=True):
            for text in captions:
                self.images_of.setdefault(text, set()).add(sha256)
        self.texts = list(self.images_of)
        self.vectors = self.space.texts(encode(self.texts))

    def find(
        self,
        words: str,
        query: np.ndarray,
        sha256: str,
        features: np.ndarray,
        written: Sequence[str],
        written_vectors: np.ndarray | None,
    ) -> list[Candidate]:
        """Different captions, best first: other images' from the memory, and a model's (`written`)."""
        # A map fitted on a handful of images says little about a new one.
        trust = min(self.images / TRUSTED_IMAGES, 1)
        target = self.space.texts(query) + trust * FIT_WEIGHT * self.space.images(features)
        closeness = self.vectors @ target
        rows = [
            row for row in np.argsort(-closeness)[:SHORTLIST] if self.images_of[self.texts[row]] != {sha256}
        ]
        scores = {self.texts[row]: float(closeness[row]) for row in rows}
        if written_vectors is not None:
            scores |= zip(written, (self.space.texts(written_vectors) @ target).tolist(), strict=True)
        typed = _stems(words)
        for text in scores:
            scores[text] += WORDS_WEIGHT * len(typed & _stems(text)) / max(len(typed), 1)
        best = 1 + FIT_WEIGHT + WORDS_WEIGHT
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        return deduplicate(Candidate(text, max(scores[text], 0) / best) for text in ranked)
