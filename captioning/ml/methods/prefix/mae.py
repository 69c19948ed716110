"""Map Augmentation Embedding: equations 8 to 12 of the MAE-MilitIC paper. It has no weights to learn."""

from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA

from captioning.ml.methods.prefix.config import MaeConfig
from moco_common.errors import MocoError

_DEPENDENT = 1e-4  # A unit vector with less than this outside the basis adds no direction.


class Augmented(NamedTuple):
    vectors: np.ndarray
    bounded: np.ndarray  # for each vector, whether the bound on Σα/Σβ acted


def gram_schmidt(prompts: np.ndarray) -> np.ndarray:
    """Orthonormal rows, one for each prompt that does not depend on those before it."""
    basis = np.zeros((0, prompts.shape[1]))
    for prompt in prompts.astype(np.float64):
        rest = prompt - (basis @ prompt) @ basis
        rest -= (basis @ rest) @ basis  # A second pass removes the first one's rounding error.
        if (length := np.linalg.norm(rest)) > _DEPENDENT:
            basis = np.vstack([basis, rest / length])
    return basis.astype(np.float32)


def principal_components(prompts: np.ndarray, count: int) -> np.ndarray:
    """Orthonormal rows, signed so that the mean prompt projects positively: equation 12 depends on signs."""
    pca = PCA(svd_solver="full").fit(prompts.astype(np.float64))
    if (available := int((pca.singular_values_ > _DEPENDENT).sum())) < count:
        raise MocoError(
            f"The prompts have only {available} principal components, and {count} are asked for. "
            "Lower components, or use more different prompts."
        )
    axes = pca.components_[:count]
    return (axes * np.where(axes @ pca.mean_ < 0, -1, 1)[:, None]).astype(np.float32)


def make_basis(prompts: np.ndarray, config: MaeConfig) -> np.ndarray:
    if not config.mapping:
        return np.eye(prompts.shape[1], dtype=np.float32)
    if config.method == "mae-pca":
        return principal_components(prompts, config.components)
    return gram_schmidt(prompts)


def augment(images: np.ndarray, texts: np.ndarray, basis: np.ndarray, config: MaeConfig) -> Augmented:
    """Mix texts into images, both (row, size), within the span of `basis` (direction, size)."""
    # Equation 11.
    alpha = images @ basis.T
    beta = texts @ basis.T
    # Equations 8 and 9.
    mapped_images = alpha @ basis
    mapped_texts = beta @ basis
    result = mapped_images
    bounded = np.zeros(len(images), dtype=bool)
    if config.augmentation:
        # Σβ can be near zero or of the other sign, which would blow the text up or subtract it.
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = alpha.sum(axis=1) / beta.sum(axis=1)
        limited = np.nan_to_num(ratio).clip(0, config.ratio_limit)
        bounded = limited != ratio
        result = (1 - config.epsilon) * mapped_images + config.epsilon * limited[:, None] * mapped_texts
    if config.residual:
        result = result + (images - mapped_images)  # equation 10
    return Augmented(result, bounded)
