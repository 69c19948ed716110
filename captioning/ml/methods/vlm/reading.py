"""Runs many texts behind each image, with one pass over the image's tokens for them all."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from captioning.ml.methods.packing import build_tree, lay_out
from captioning.ml.methods.vlm.language_model import LanguageModel

# Writing and checking come one after the other, so each model keeps the images that it read last.
_last_read: WeakKeyDictionary[LanguageModel, tuple[np.ndarray, DynamicCache]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Reading:
    """The model's state after some texts. An image's texts share a row, and common tokens a column."""

    states: Tensor  # (image, column, width)
    positions: Tensor  # (image, column)
    attention_mask: Tensor  # (image, column, cached place)
    cache: DynamicCache
    columns: list[list[list[int]]]  # for each image and each of its texts, the column of each token


@torch.no_grad()
def read_texts(model: LanguageModel, features: np.ndarray, texts: Sequence[Sequence[list[int]]]) -> Reading:
    """Read each image's tokenised texts, each as if it alone followed the image."""
    cache = deepcopy(_read_images(model, features))
    trees = [build_tree(own, model.end) for own in texts]
    layout = lay_out(trees, cache.get_seq_length(), model.device)
    states = model(model.embed(layout.tokens), layout.positions, layout.attention_mask, cache)
    columns = [[[node - 1 for node in path[1:]] for path in tree.paths] for tree in trees]
    return Reading(states, layout.positions, layout.attention_mask, cache, columns)


def _read_images(model: LanguageModel, features: np.ndarray) -> DynamicCache:
    """Return the key-value cache of a chat that has got as far as the end of each image."""
    if model in _last_read and np.array_equal(_last_read[model][0], features):
        return _last_read[model][1]
    _last_read.pop(model, None)
    prefixes = model.prefixes(features)  # (image, place, width)
    count, length, _ = prefixes.shape
    causal = torch.ones(count, length, length, dtype=torch.bool, device=model.device).tril()
    cache = DynamicCache()
    model(prefixes, torch.arange(length, device=model.device)[None], causal, cache)
    _last_read[model] = features.copy(), cache
    return cache
