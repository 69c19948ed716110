"""Finding the captions that say what a person typed and also fit the image. Plain NumPy."""

from collections.abc import Sequence

import numpy as np

from captioning.metrics import tokenize
from captioning.ml.data import Candidate, Examples, deduplicate
from captioning.ml.encoders.joint_space import joint_space
from captioning.ml.encoders.vectors import TextEncoding
from captioning.ml.retrieval.index import NeighbourIndex

FIT_WEIGHT = 0.6
WORDS_WEIGHT = 0.4  # of the share of typed words that a caption has
TRUSTED_IMAGES = 100
SHORTLIST = 200
_STEM = 5  # letters, so that "truck" is found in "trucks"


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM] for word in tokenize(text)}


class CaptionFinder:
    def __init__(self, gallery: Examples, encode: TextEncoding) -> None:
        self.space, self.images = joint_space(gallery, encode), len(gallery)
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
        written_vectors: np.ndarray | None,
    ) -> list[Candidate]:
        """Rank other images' captions and a model's (`written`) for `words`, whose vector is `query`."""
        # A map fitted on a handful of images says little about a new one.
        trust = min(self.images / TRUSTED_IMAGES, 1)
        target = self.space.texts(query) + trust * FIT_WEIGHT * self.space.images(features)
        rows, similarities = next(self.index.search(target[None], SHORTLIST, [sha256]))
        scores = dict(zip([self.texts[row] for row in rows], similarities.tolist(), strict=True))
        if written_vectors is not None:
            scores |= zip(written, (self.space.texts(written_vectors) @ target).tolist(), strict=True)
        typed = _stems(words)
        for text in scores:
            scores[text] += WORDS_WEIGHT * len(typed & _stems(text)) / max(len(typed), 1)
        best = 1 + FIT_WEIGHT + WORDS_WEIGHT
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        return deduplicate(Candidate(text, max(scores[text], 0) / best) for text in ranked)
