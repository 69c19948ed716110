"""Loads an encoder by its name, and keeps the latest few in memory."""

from functools import lru_cache
from typing import Any

import torch

from captioning.ml.encoders.clip import ClipEncoder
from captioning.ml.encoders.image import CnnEncoder, Dinov2Encoder, ImageEncoder
from captioning.ml.encoders.names import CLIP_PREFIX, TIMM_PREFIX
from captioning.ml.encoders.text import SentenceEncoder, TextEncoder


def image_encoder(name: str, device: torch.device) -> ImageEncoder:
    if name.startswith(TIMM_PREFIX):
        return _loaded(CnnEncoder, name, device)
    return _loaded(ClipEncoder if name.startswith(CLIP_PREFIX) else Dinov2Encoder, name, device)


def text_encoder(name: str, device: torch.device) -> TextEncoder:
    return _loaded(ClipEncoder if name.startswith(CLIP_PREFIX) else SentenceEncoder, name, device)


@lru_cache(maxsize=4)
def _loaded(kind: Any, name: str, device: torch.device) -> Any:
    # Building a model draws random numbers. A run must not depend on whether it was already loaded.
    with torch.random.fork_rng(devices=[]):
        return kind(name, device)
