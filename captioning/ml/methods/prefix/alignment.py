"""Equation 6 in a form that has a gradient: the text vector that the decoder is expected to write."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from captioning.ml.methods.prefix.packing import Predictions


def fit_token_vectors(embeddings: Tensor, captions: Sequence[list[int]], texts: Tensor) -> Tensor:
    """A vector for each token, such that a caption's mean is near its text vector.

    They are fixed token `embeddings` through a linear map, fitted by ridge regression.
    """
    embeddings = embeddings.detach().float().cpu()
    pooled = torch.stack([embeddings[caption].mean(dim=0) for caption in captions]).double()
    centre, text_centre = pooled.mean(dim=0), texts.mean(dim=0)
    pooled -= centre
    gram = pooled.T @ pooled
    penalty = (0.01 * gram.diagonal().mean() + 1e-9) * torch.eye(len(gram))
    weights = torch.linalg.solve(gram + penalty, pooled.T @ (texts - text_centre).double())
    return (embeddings - centre.float()) @ weights.float() + text_centre


def alignment(predictions: Predictions, token_vectors: Tensor, augmented: Tensor) -> Tensor:
    """The mean cosine between each caption's expected text vector and its row of `augmented`."""
    # Pooling before the map costs one product a caption, not one a token. A cosine ignores the scale.
    pooling = predictions.logits.new_zeros(len(augmented), len(predictions.logits))
    pooling[predictions.captions, predictions.nodes] = 1
    expected = (pooling @ predictions.logits.softmax(dim=-1)) @ token_vectors
    return nn.functional.cosine_similarity(expected.float(), augmented).mean()
