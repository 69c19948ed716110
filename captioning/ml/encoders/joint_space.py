"""The joint space, in which an image and its captions are close. Plain NumPy."""

from dataclasses import dataclass

import numpy as np

from captioning.ml.data import Examples
from captioning.ml.encoders.vectors import TextEncoding, l2_normalize

_PENALTIES = np.logspace(-2, 2, 13)  # times the number of features


@dataclass(frozen=True)
class JointSpace:
    """A linear map from image features to centred text vectors. For CLIP it changes nothing."""

    feature_mean: np.ndarray
    weights: np.ndarray
    text_mean: np.ndarray

    def images(self, features: np.ndarray) -> np.ndarray:
        return l2_normalize((features - self.feature_mean) @ self.weights)

    def texts(self, vectors: np.ndarray) -> np.ndarray:
        return l2_normalize(vectors - self.text_mean)


def identity_space(size: int, features: int | None = None) -> JointSpace:
    """Return an image-text model's own space, which is the first `size` of an image's `features`."""
    weights = np.eye(features or size, size, dtype=np.float32)
    return JointSpace(np.zeros(len(weights), np.float32), weights, np.zeros(size, np.float32))


def fit_joint_space(
    features: np.ndarray, texts: np.ndarray, owners: np.ndarray
) -> tuple[JointSpace, np.ndarray]:
    """Ridge regression from standardised features to each image's mean caption vector.

    `owners` gives the row of `features` for each row of `texts`. Also returns each image's vector under the
    map fitted without that image: the map's own output for it would already hold its captions.
    """
    features = features.astype(np.float64)
    targets = np.zeros((len(features), texts.shape[1]))
    np.add.at(targets, owners, texts)
    targets /= np.bincount(owners)[:, None]
    mean = features.mean(axis=0)
    deviation = features.std(axis=0) + 1e-6
    text_mean = targets.mean(axis=0)
    inputs = (features - mean) / deviation
    targets = targets - text_mean

    # One decomposition gives every penalty's fit, and its leave-one-out predictions in closed form.
    variances, axes = np.linalg.eigh(inputs.T @ inputs)
    rotated = inputs @ axes
    covariance = rotated.T @ targets

    def left_out(penalty: float) -> np.ndarray:
        scaled = rotated / (variances + penalty)
        leverage = (scaled * rotated).sum(axis=1, keepdims=True) + 1 / len(inputs)
        return targets - (targets - scaled @ covariance) / np.maximum(1 - leverage, 1e-9)

    penalty = min(_PENALTIES * inputs.shape[1], key=lambda value: ((left_out(value) - targets) ** 2).sum())
    weights = (axes / (variances + penalty)) @ covariance / deviation[:, None]
    space = JointSpace(*(array.astype(np.float32) for array in (mean, weights, text_mean)))
    return space, l2_normalize(left_out(penalty))


def modality_gap(first: np.ndarray, second: np.ndarray) -> float:
    """The distance between the centres of two sets of unit vectors, from 0 to 2."""
    return float(np.linalg.norm(l2_normalize(first).mean(axis=0) - l2_normalize(second).mean(axis=0)))


def pca_points(groups: dict[str, np.ndarray]) -> dict[str, list[list[float]]]:
    """Project named sets of vectors onto the first two principal components of them all."""
    from sklearn.decomposition import PCA

    pca = PCA(2, svd_solver="full").fit(l2_normalize(np.concatenate(list(groups.values()))).astype(float))
    return {name: pca.transform(l2_normalize(rows)).round(3).tolist() for name, rows in groups.items()}


MAX_FITTED_IMAGES = 4000


def joint_space(gallery: Examples, encode: TextEncoding) -> JointSpace:
    sample = gallery.take(range(0, len(gallery), -(-len(gallery) // MAX_FITTED_IMAGES)))
    return fit_joint_space(sample.features, encode(sample.texts), sample.owners)[0]
