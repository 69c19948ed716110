"""Finding the captions that say what a person typed and also fit the image. Plain NumPy."""

from collections.abc import Mapping, Sequence

import numpy as np

from captioning.metrics import tokenize
from captioning.ml.data import Examples, deduplicate
from captioning.ml.encoders.joint_space import joint_space
from captioning.ml.encoders.vectors import TextEncoding
from captioning.ml.neighbours.index import NeighbourIndex

FIT_WEIGHT = 0.6
WORDS_WEIGHT = 0.4  # of the share of typed words that a caption has
WRITTEN_BONUS = 0.15  # for a caption that a model wrote for this very image
TRUSTED_IMAGES = 100
SHORTLIST = 200
_STEM = 5  # letters, so that "truck" is found in "trucks"


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM] for word in tokenize(text)}


class CaptionFinder:
    def __init__(self, gallery: Examples, encode: TextEncoding) -> None:
        self.space = joint_space(gallery, encode)
        self.images = len(gallery)
        self.images_of: dict[str, set[str]] = {}
        for sha256, captions in zip(gallery.hashes, gallery.captions, strict=True):
            for text in captions:
                self.images_of.setdefault(text, set()).add(sha256)
        self.texts = list(self.images_of)
        # A caption that only one image has is never offered for that image.
        owners = ["".join(hashes) if len(hashes) == 1 else None for hashes in self.images_of.values()]
        self.index = NeighbourIndex(self.space.texts(encode(self.texts)), owners)

    def find(
        self,
        words: str,
        query: np.ndarray,
        sha256: str,
        features: np.ndarray,
        written: Sequence[str],
        written_vectors: np.ndarray,
    ) -> list[str]:
        """Rank other images' captions and a model's (`written`) for `words`, whose vector is `query`."""
        # A map fitted on a handful of images says little about a new one.
        trust = min(self.images / TRUSTED_IMAGES, 1)
        target = self.space.texts(query) + trust * FIT_WEIGHT * self.space.images(features)
        rows, similarities = next(self.index.search(target[None], SHORTLIST, [sha256]))
        scores = dict(zip([self.texts[row] for row in rows], similarities.tolist(), strict=True))
        scores |= zip(
            written, (self.space.texts(written_vectors) @ target + WRITTEN_BONUS).tolist(), strict=True
        )
        return rank_by_words(words, scores)


def rank_by_words(words: str, scores: Mapping[str, float]) -> list[str]:
    """Order different captions by their scores, plus a bonus for the typed words that they hold."""
    typed = _stems(words)
    bonus = WORDS_WEIGHT / max(len(typed), 1)
    scored = [(text, score + bonus * len(typed & _stems(text))) for text, score in scores.items()]
    return [text for text, _ in deduplicate(sorted(scored, key=lambda pair: -pair[1]))]
