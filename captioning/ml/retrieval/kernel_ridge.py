"""What an image's captions are likely to mean, by kernel ridge regression. Plain NumPy.

It ranks better than the linear joint space, but needs its fitted images at hand, so models do not carry it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from captioning.ml.encoders.vectors import TextEncoding, evenly_spaced, in_blocks, l2_normalize

SHARPNESS = 2.0  # of the kernel, exp(SHARPNESS × (cosine − 1))
RIDGE = 0.3
MAX_FITTED = 3000
MIN_FITTED = 5
FOLDS = 10


class KernelRidgeMap:
    """Images and texts as unit vectors, whose cosine says how well the text describes the image."""

    def __init__(self, features: np.ndarray, captions: Sequence[Sequence[str]], encode: TextEncoding) -> None:
        rows = evenly_spaced(len(features), MAX_FITTED)
        features, captions = features[rows].astype(np.float32), [captions[row] for row in rows]
        texts = encode([text for own in captions for text in own]).astype(np.float32)
        # Evening out the variances keeps the commonest topics from drowning the words that tell images apart.
        self._text_mean = texts.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(texts.T))
        self._whitening = (axes / np.sqrt(variances + variances.mean() + 1e-9)).astype(np.float32)
        sizes = np.array([len(own) for own in captions])
        targets = np.add.reduceat(self.texts(texts), np.cumsum(sizes) - sizes) / sizes[:, None]

        self._mean, self._deviation = (
            features.mean(axis=0),
            features.std(axis=0) + 0.1 * features.std() + 1e-6,
        )
        self._keys = l2_normalize((features - self._mean) / self._deviation)
        kernel = self._kernel(features) + RIDGE * np.eye(len(features), dtype=np.float32)
        self._weights = np.linalg.solve(kernel, (targets - targets.mean(axis=0)).astype(np.float32))

    def _kernel(self, features: np.ndarray) -> np.ndarray:
        return np.exp(
            SHARPNESS * (l2_normalize((features - self._mean) / self._deviation) @ self._keys.T - 1)
        )

    def expected_texts(self, features: np.ndarray) -> np.ndarray:
        """Short where the map is unsure, as for an image unlike those that it learned from."""
        return self._kernel(features) @ self._weights

    def images(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(lambda block: l2_normalize(self.expected_texts(block)), features)

    def texts(self, vectors: np.ndarray) -> np.ndarray:
        return l2_normalize((vectors - self._text_mean) @ self._whitening)

    def agreement(self, vectors: np.ndarray) -> np.ndarray:
        """Each text's cosine with the closest of the others. Not whitened, which would stress wording."""
        centred = l2_normalize(vectors - self._text_mean)
        cosines = centred @ centred.T
        np.fill_diagonal(cosines, -1)
        return cosines.max(axis=1)


class Fit(NamedTuple):
    """Of one image's captions."""

    with_image: np.ndarray
    with_others: np.ndarray
    confidence: float


def caption_fits(
    features: np.ndarray,
    captions: Sequence[Sequence[str]],
    groups: np.ndarray,
    train_mask: np.ndarray,
    encode: TextEncoding,
    report: Callable[[int], None] = lambda done: None,
) -> list[Fit]:
    """An image's map has seen no image of its group, or a wrong caption would vouch for itself."""
    folds = np.unique(groups, return_inverse=True)[1] % FOLDS
    fits: dict[int, Fit] = {}
    for fold in np.unique(folds):
        taught = np.flatnonzero(train_mask & (folds != fold))
        taught = taught[evenly_spaced(len(taught), MAX_FITTED)]
        meaning = KernelRidgeMap(features[taught], [captions[row] for row in taught], encode)
        scored = np.flatnonzero(folds == fold)
        for rows in np.array_split(scored, -(-len(scored) // MAX_FITTED)):
            report(len(fits))
            texts = encode([text for row in rows for text in captions[row]])
            by_image = np.split(texts, np.cumsum([len(captions[row]) for row in rows])[:-1])
            for row, image, own in zip(rows, meaning.expected_texts(features[rows]), by_image, strict=True):
                confidence = float(np.linalg.norm(image))
                fits[row] = Fit(meaning.texts(own) @ l2_normalize(image), meaning.agreement(own), confidence)
    return [fits[row] for row in range(len(features))]
