"""Runs many texts behind each image, with one pass over the image's tokens for them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from transformers import Cache, DynamicCache, DynamicLayer

from captioning.ml.methods.packing import build_tree, lay_out
from captioning.ml.methods.vlm.language_model import LanguageModel

SPARE_PLACES = 48


class _ReadImages(NamedTuple):
    rows: dict[bytes, int]  # of the cache, by the image's features
    cache: DynamicCache


# Writing and checking come one after the other, so each model keeps the images that it read last.
_last_read: WeakKeyDictionary[LanguageModel, _ReadImages] = WeakKeyDictionary()


@dataclass(frozen=True)
class Reading:
    """The model's state after some texts. An image's texts share a row, and common tokens a column."""

    states: Tensor  # (image, column, width)
    wrong_log_odds: Tensor | None  # (image, column), from the model's probe
    positions: Tensor  # (image, column)
    attention_mask: Tensor  # (image, column, cached place)
    cache: Cache
    columns: list[list[list[int]]]  # for each image and each of its texts, the column of each token


@torch.no_grad()
def read_texts(model: LanguageModel, features: np.ndarray, texts: Sequence[Sequence[list[int]]]) -> Reading:
    """Read each image's tokenised texts, each as if it alone followed the image."""
    cache = _read_images(model, features)
    trees = [build_tree(own, model.tokens.end) for own in texts]
    layout = lay_out(trees, cache.get_seq_length(), model.device)
    inputs = model.embed(layout.tokens)
    states, wrong_log_odds = model.read(inputs, layout.positions, layout.attention_mask, cache)
    columns = [[[node - 1 for node in path[1:]] for path in tree.paths] for tree in trees]
    return Reading(states, wrong_log_odds, layout.positions, layout.attention_mask, cache, columns)


def _read_images(model: LanguageModel, features: np.ndarray) -> Cache:
    """Return a new key-value cache of a chat that has got as far as the end of each image."""
    keys = [row.tobytes() for row in features]
    if model not in _last_read or not _last_read[model].rows.keys() >= set(keys):
        _last_read.pop(model, None)
        prefixes = model.prefixes(features)  # (image, place, width)
        count, length, _ = prefixes.shape
        causal = torch.ones(count, length, length, dtype=torch.bool, device=model.device).tril()
        cache = DynamicCache()
        model(prefixes, torch.arange(length, device=model.device)[None], causal, cache)
        _last_read[model] = _ReadImages({key: row for row, key in enumerate(keys)}, cache)

    read = _last_read[model]
    rows = torch.tensor([read.rows[key] for key in keys], device=model.device)
    cache = Cache(layer_class_to_replicate=_RoomyLayer)
    for number, layer in enumerate(read.cache.layers):
        cache.update(layer.keys[rows], layer.values[rows], number)
    return cache


class _RoomyLayer(DynamicLayer):
    """A layer's cache that keeps spare places, where the usual one copies itself for each token."""

    keys: Tensor
    values: Tensor
    _room: Tensor | None = None  # (keys and values, image, head, place, head width)

    def update(self, keys: Tensor, values: Tensor, *_: object, **__: object) -> tuple[Tensor, Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
            self.keys = keys
            self.values = values
            return keys, values
        start = self.keys.shape[2]
        end = start + keys.shape[2]
        # The room is out of date once finished images have been taken out of the batch.
        if self._room is None or self._room.shape[1] != len(keys) or self._room.shape[3] < end:
            images, heads, _count, head_width = keys.shape
            self._room = keys.new_empty(2, images, heads, end + SPARE_PLACES, head_width)
            self._room[0, :, :, :start] = self.keys
            self._room[1, :, :, :start] = self.values
        self._room[0, :, :, start:end] = keys
        self._room[1, :, :, start:end] = values
        self.keys, self.values = self._room[:, :, :, :end]
        return self.keys, self.values
