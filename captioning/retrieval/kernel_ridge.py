"""Predicts the mean sentence vector of an image's captions, by kernel ridge regression.

It ranks better than the linear joint space, but needs its training images, so model files do not carry it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from captioning.ml.encoders.vectors import Standardizer, TextEncoding, evenly_spaced, in_blocks, l2_normalize

GAMMA = 1.0
RIDGE = 0.3
MAX_FITTED = 3000
MIN_FITTED = 5
FOLDS = 10


@dataclass(frozen=True)
class KernelRidgeMap:
    """Maps images and texts to unit vectors, whose cosine says how well the text describes the image."""

    text_mean: np.ndarray
    whitening: np.ndarray
    feature_mean: np.ndarray
    feature_deviation: np.ndarray
    fitted_images: np.ndarray  # (image, feature)
    coefficients: np.ndarray  # (image, text width)

    @classmethod
    def fit(cls, features: np.ndarray, captions: Sequence[Sequence[str]], encode: TextEncoding) -> Self:
        from sklearn.kernel_ridge import KernelRidge

        rows = evenly_spaced(len(features), MAX_FITTED)
        features = features[rows].astype(np.float32)
        captions = [captions[row] for row in rows]
        texts = encode([text for own in captions for text in own]).astype(np.float32)
        # Evening out the variances keeps the commonest topics from drowning the words that tell images apart.
        text_mean = texts.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(texts.T))
        whitening = (axes / np.sqrt(variances + variances.mean() + 1e-9)).astype(np.float32)
        whitened = l2_normalize((texts - text_mean) @ whitening)
        sizes = np.array([len(own) for own in captions])
        targets = np.add.reduceat(whitened, np.cumsum(sizes) - sizes) / sizes[:, None]

        standardize = Standardizer.fit(features)
        regression = KernelRidge(RIDGE, kernel="rbf", gamma=GAMMA)
        regression.fit(standardize(features), (targets - targets.mean(axis=0)).astype(np.float32))
        return cls(
            text_mean,
            whitening,
            standardize.mean,
            standardize.deviation,
            regression.X_fit_,
            regression.dual_coef_,
        )

    def expected_texts(self, features: np.ndarray) -> np.ndarray:
        """Predict text vectors (image, width). They are short for an image unlike the training images."""
        standardized = Standardizer(self.feature_mean, self.feature_deviation)(features)
        # For unit rows this is `predict`, which would work in float64 and take several times as long.
        kernel = np.exp(2 * GAMMA * (standardized @ self.fitted_images.T - 1))
        return kernel @ self.coefficients

    def images(self, features: np.ndarray) -> np.ndarray:
        return in_blocks(lambda block: l2_normalize(self.expected_texts(block)), features)

    def texts(self, vectors: np.ndarray) -> np.ndarray:
        return l2_normalize((vectors - self.text_mean) @ self.whitening)

    def agreement(self, vectors: np.ndarray) -> np.ndarray:
        """Each text's cosine with the closest of the others. Not whitened, which would stress wording."""
        return closest_cosines(vectors - self.text_mean)


def closest_cosines(vectors: np.ndarray) -> np.ndarray:
    """Return each row's cosine with the closest of the others, or -1 if it is alone."""
    cosines = l2_normalize(vectors) @ l2_normalize(vectors).T
    np.fill_diagonal(cosines, -1)
    return cosines.max(axis=1)


class Fit(NamedTuple):
    """The cosine of each of one image's captions with the image, and with its other captions."""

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
    """Score every caption by cross-validation over `groups`, so that a wrong one cannot vouch for itself."""
    folds = np.unique(groups, return_inverse=True)[1] % FOLDS
    fits: dict[int, Fit] = {}
    for fold in np.unique(folds):
        train_rows = np.flatnonzero(train_mask & (folds != fold))
        train_rows = train_rows[evenly_spaced(len(train_rows), MAX_FITTED)]
        fitted = KernelRidgeMap.fit(features[train_rows], [captions[row] for row in train_rows], encode)
        scored = np.flatnonzero(folds == fold)
        for rows in np.array_split(scored, -(-len(scored) // MAX_FITTED)):
            report(len(fits))
            texts = encode([text for row in rows for text in captions[row]])
            by_image = np.split(texts, np.cumsum([len(captions[row]) for row in rows])[:-1])
            for row, image, own in zip(rows, fitted.expected_texts(features[rows]), by_image, strict=True):
                confidence = float(np.linalg.norm(image))
                fits[row] = Fit(fitted.texts(own) @ l2_normalize(image), fitted.agreement(own), confidence)
    return [fits[row] for row in range(len(features))]
