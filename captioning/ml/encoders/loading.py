"""Loads an encoder by its name, and keeps as many models in memory as fit."""

import gc
from typing import Any

import torch
from cachetools import cached
from torch import nn

from captioning.ml.devices import is_out_of_memory, total_memory
from captioning.ml.encoders.clip import ClipEncoder
from captioning.ml.encoders.families import FAMILIES, SMOLVLM_TYPES
from captioning.ml.encoders.image import CnnEncoder, Dinov2Encoder, ImageEncoder
from captioning.ml.encoders.image_text import ImageTextEncoder
from captioning.ml.encoders.names import CLIP_PREFIX, TIMM_PREFIX
from captioning.ml.encoders.pretrained import model_type
from captioning.ml.encoders.text import SentenceEncoder, TextEncoder
from captioning.ml.encoders.vlm import ChatEncoder, SmolVlmEncoder
from captioning.ml.errors import ModelUnavailable
from captioning.ml.int8 import Int8Linear
from moco_common.caches import bounded_cache, unload_models
from moco_common.errors import MocoError

_IMAGE_TEXT = dict.fromkeys(["siglip", "clip"], ImageTextEncoder)
_IMAGE = {
    "dinov2": Dinov2Encoder,
    **_IMAGE_TEXT,
    **dict.fromkeys(FAMILIES, ChatEncoder),
    **dict.fromkeys(SMOLVLM_TYPES, SmolVlmEncoder),
}
# These are thousandths of a device's memory. Counted in full, one huge model would never be kept.
_ALL_MODELS = 850
_LARGEST_MODEL = 700


def image_encoder(name: str, device: torch.device) -> ImageEncoder:
    """Load a transformers model or folder, `clip:NAME` through open_clip, or `timm:NAME`."""
    if name.startswith((TIMM_PREFIX, CLIP_PREFIX)):
        return load_once(CnnEncoder if name.startswith(TIMM_PREFIX) else ClipEncoder, name, device)
    if (kind := model_type(name)) not in _IMAGE:
        raise ModelUnavailable(
            f"{name} is a {kind} model, not a DINOv2, SigLIP, CLIP or vision-language model. "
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


def weight_bytes(model: Any) -> int:
    """Return the size of a module's weights, or of those of the modules that an object holds."""
    held = [model] if isinstance(model, nn.Module) else vars(model).values()
    modules = nn.ModuleList(module for module in held if isinstance(module, nn.Module))
    integers = sum(layer.packed.numel() for layer in modules.modules() if isinstance(layer, Int8Linear))
    return integers + sum(weight.nbytes for weight in modules.parameters())


def _share_of_memory(model: Any) -> int:
    return min(_LARGEST_MODEL, 1 + 1000 * weight_bytes(model) // total_memory(model.device))


@cached(bounded_cache(_ALL_MODELS, size_of=_share_of_memory))
def load_once(kind: Any, name: str, device: torch.device) -> Any:
    """Return `kind(name, device)`, from memory if it was loaded lately."""
    # Building a model draws random numbers. A run must not depend on whether it was already loaded.
    with torch.random.fork_rng(devices=[]):
        try:
            return _load_within_memory(kind, name, device)
        except MocoError:
            raise
        except Exception as error:  # Anyone can name a model, and each one's code fails in its own way.
            if is_out_of_memory(error):
                raise ModelUnavailable(f"{name} does not fit in the free memory of {device}.") from error
            raise ModelUnavailable(f"{name} cannot be loaded ({type(error).__name__}: {error}).") from error


def _load_within_memory(kind: Any, name: str, device: torch.device) -> Any:
    """If the model does not fit beside the others, unload those and try again."""
    try:
        return kind(name, device)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
    unload_models()
    gc.collect()
    return kind(name, device)
