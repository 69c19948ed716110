"""What an image's captions are likely to mean, by kernel ridge regression. Plain NumPy.

It ranks better than the linear joint space, but needs its fitted images at hand, so models do not carry it.
"""

from collections.abc import Callable, Sequence

import numpy as np

from captioning.ml.likeness import in_blocks, spread
from captioning.ml.space import unit

SHARPNESS = 2.0  # of the kernel, exp(SHARPNESS × (cosine − 1))
RIDGE = 0.3
MOST_FITTED = 3000
LEAST_FITTED = 5
FOLDS = 10

TextEncoding = Callable[[Sequence[str]], np.ndarray]


class MeaningMap:
    """Images and texts as unit vectors, whose cosine says how well the text describes the image."""

    def __init__(self, features: np.ndarray, captions: Sequence[Sequence[str]], encode: TextEncoding) -> None:
        rows = spread(len(features), MOST_FITTED)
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
        self._keys = unit((features - self._mean) / self._deviation)
        kernel = self._kernel(features) + RIDGE * np.eye(len(features), dtype=np.float32)
        self._weights = np.linalg.solve(kernel, (targets - targets.mean(axis=0)).astype(np.float32))

    def _kernel(self, features: np.ndarray) -> np.ndarray:
        return np.exp(SHARPNESS * (unit((features - self._mean) / self._deviation) @ self._keys.T - 1))

    def images(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(lambda block: unit(self._kernel(block) @ self._weights), features)

    def texts(self, vectors: np.ndarray) -> np.ndarray:
        return unit((vectors - self._text_mean) @ self._whitening)


def caption_fits(
    features: np.ndarray,
    captions: Sequence[Sequence[str]],
    groups: np.ndarray,
    may_teach: np.ndarray,
    encode: TextEncoding,
    report: Callable[[int], None] = lambda done: None,
) -> list[np.ndarray]:
    """For each image, a row for each caption: its cosine with the image, and with the image's other captions.

    The map that scores an image has seen no image of its group, or a wrong caption would vouch for itself.
    """
    folds = np.unique(groups, return_inverse=True)[1] % FOLDS
    fits: dict[int, np.ndarray] = {}
    for fold in np.unique(folds):
        taught = np.flatnonzero(may_teach & (folds != fold))
        taught = taught[spread(len(taught), MOST_FITTED)]
        meaning = MeaningMap(features[taught], [captions[row] for row in taught], encode)
        scored = np.flatnonzero(folds == fold)
        for rows in np.array_split(scored, -(-len(scored) // MOST_FITTED)):
            report(len(fits))
            texts = meaning.texts(encode([text for row in rows for text in captions[row]]))
            by_image = np.split(texts, np.cumsum([len(captions[row]) for row in rows])[:-1])
            for row, image, own in zip(rows, meaning.images(features[rows]), by_image, strict=True):
                fits[row] = np.stack([own @ image, (own * unit(own.sum(axis=0) - own)).sum(axis=1)], axis=1)
    return [fits[row] for row in range(len(features))]
