"""Loads an encoder by its name, and keeps the latest few in memory."""

from typing import Any

import torch
from cachetools import cached

from captioning.ml.encoders.clip import ClipEncoder
from captioning.ml.encoders.image import CnnEncoder, Dinov2Encoder, ImageEncoder
from captioning.ml.encoders.image_text import ImageTextEncoder
from captioning.ml.encoders.names import CLIP_PREFIX, TIMM_PREFIX
from captioning.ml.encoders.pretrained import model_type
from captioning.ml.encoders.text import SentenceEncoder, TextEncoder
from captioning.ml.encoders.vlm import TUNABLE_TYPES, VlmEncoder
from moco_common.caches import bounded_cache
from moco_common.errors import MocoError

_IMAGE_TEXT = dict.fromkeys(["siglip", "clip"], ImageTextEncoder)
_IMAGE = {"dinov2": Dinov2Encoder, **_IMAGE_TEXT, **dict.fromkeys(TUNABLE_TYPES, VlmEncoder)}


def image_encoder(name: str, device: torch.device) -> ImageEncoder:
    """Load a transformers model or folder, `clip:NAME` through open_clip, or `timm:NAME`."""
    if name.startswith((TIMM_PREFIX, CLIP_PREFIX)):
        return load_once(CnnEncoder if name.startswith(TIMM_PREFIX) else ClipEncoder, name, device)
    if (kind := model_type(name)) not in _IMAGE:
        raise MocoError(
            f"{name} is a {kind} model, not a DINOv2, SigLIP, CLIP or SmolVLM model. "
            f"Name others as {CLIP_PREFIX}NAME or {TIMM_PREFIX}NAME."
        )
    return load_once(_IMAGE[kind], name, device)


def text_encoder(name: str, device: torch.device) -> TextEncoder:
    """Load a sentence encoder, or the text half of an image-text model."""
    if name.startswith(CLIP_PREFIX):
        return load_once(ClipEncoder, name, device)
    return load_once(_IMAGE_TEXT.get(model_type(name), SentenceEncoder), name, device)


def is_image_text(name: str) -> bool:
    """Say whether an image encoder also encodes text, into the same pretrained space."""
    return name.startswith(CLIP_PREFIX) or (
        not name.startswith(TIMM_PREFIX) and model_type(name) in _IMAGE_TEXT
    )


@cached(bounded_cache(6))
def load_once(kind: Any, name: str, device: torch.device) -> Any:
    """Return `kind(name, device)`, from memory if it was loaded lately."""
    # Building a model draws random numbers. A run must not depend on whether it was already loaded.
    with torch.random.fork_rng(devices=[]):
        return kind(name, device)
