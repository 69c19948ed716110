"""Equation 6 in a form that has a gradient: the text vector that the decoder is expected to write."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.linear_model import Ridge
from torch import Tensor, nn

from captioning.ml.methods.packing import Predictions


def fit_token_vectors(embeddings: Tensor, captions: Sequence[list[int]], texts: Tensor) -> Tensor:
    """A vector for each token, such that a caption's mean is near its text vector.

    They are fixed token `embeddings` through a linear map, fitted by ridge regression.
    """
    table = embeddings.detach().float().cpu().numpy()  # (token, width)
    pooled = np.stack([table[caption].mean(axis=0, dtype=np.float64) for caption in captions])
    ridge = Ridge(0.01 * len(pooled) * pooled.var(axis=0).mean() + 1e-9).fit(pooled, texts.numpy())
    return torch.from_numpy(ridge.predict(table)).float()


def alignment(predictions: Predictions, token_vectors: Tensor, augmented: Tensor) -> Tensor:
    """The mean cosine between each caption's expected text vector and its row of `augmented`."""
    # Pooling before the map costs one product a caption, not one a token. A cosine ignores the scale.
    pooling = predictions.logits.new_zeros(len(augmented), len(predictions.logits))
    pooling[predictions.captions, predictions.nodes] = 1
    expected = (pooling @ predictions.logits.softmax(dim=-1)) @ token_vectors
    return nn.functional.cosine_similarity(expected.float(), augmented).mean()
