"""The methods that can be trained, and their presets. Imports no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from captioning.ml.config import TrainingConfig
from captioning.ml.methods.caps.config import PAPER_CNNS, RESNETS, CapsConfig
from captioning.ml.methods.prefix.config import SHIPPED_PROMPTS, MaeConfig, PrefixConfig
from captioning.ml.methods.vlm.config import VlmConfig
from moco_common.errors import MocoError

if TYPE_CHECKING:
    from captioning.ml.methods.base import CaptionModel

PRESETS = {
    "quick": "Small, or for a vision-language model at most 1,000 images. Made for a CPU.",
    "standard": "Larger: frozen GPT-2, Caps with ResNet-50, or up to 20,000 images. Best on a GPU.",
    "paper": "The published sizes and schedule. Needs a GPU and many captions.",
}


@dataclass(frozen=True)
class Method:
    label: str
    summary: str
    config: type[TrainingConfig]
    presets: Mapping[str, Mapping[str, Any]]
    model_path: str  # a name, so that listing methods imports no torch

    @property
    def model_class(self) -> type["CaptionModel"]:
        return resolve_name(self.model_path)


_ON_GPT2 = {"mapper": "transformer", "decoder": "openai-community/gpt2", "batch_size": 40, "dropout": 0.0}
_STANDARD = {**_ON_GPT2, "prefix_length": 10, "epochs": 6, "learning_rate": 3e-4, "patience": 3}
_PAPER = {
    **_ON_GPT2,
    "encoder": "clip:RN50x4:openai",
    "prefix_length": 40,
    "epochs": 10,
    "learning_rate": 2e-5,
    "warmup_steps": 5000,
    "weight_decay": 0.0,
    "patience": 0,
}
_CLIPCAP = {"quick": {}, "standard": _STANDARD, "paper": _PAPER}
_CAPDEC = {name: {**values, "noise": 0.016} for name, values in _CLIPCAP.items()}
_MAE = {**_CLIPCAP, "paper": {**_PAPER, "prompts": SHIPPED_PROMPTS}}
_GREEDY = {"beams": 1, "weight_decay": 0.01}
_FULL_GRU = {**_GREEDY, "width": 512, "embedding": 128, "learning_rate": 1e-3}
_CAPS: dict[str, dict[str, Any]] = {
    "quick": {**_GREEDY, "epochs": 6, "learning_rate": 5e-3},
    "standard": {**_FULL_GRU, "encoder": RESNETS[1], "capsule_epochs": 100, "epochs": 20},
    "paper": {
        **_FULL_GRU,
        "encoder": PAPER_CNNS[0],
        "capsule_size": "paper",
        "capsule_epochs": 50,
        "capsule_batch_size": 128,
        "capsule_learning_rate": 1e-3,
        "capsule_rate_drop": 0.5,
        "epochs": 100,
        "patience": 10,
    },
}
_PREFIX_MODEL = "captioning.ml.methods.prefix.model:PrefixModel"

_LORA = {
    "epochs": 2,
    "batch_size": 10,
    "learning_rate": 6e-4,
    "weight_decay": 0.0,
    "beams": 1,
    "max_tokens": 48,
}

RECOMMENDED_METHOD = "vlm"
METHODS = {
    "vlm": Method(
        "Vision-language model",
        "Fine-tunes a pretrained model that already sees objects, colours and counts.",
        VlmConfig,
        {"quick": _LORA, "standard": {**_LORA, "max_images": 20_000, "max_validation_images": 200}},
        "captioning.ml.methods.vlm.model:VlmModel",
    ),
    "clipcap": Method(
        "ClipCap",
        "Maps the image's vector to a prefix for the decoder.",
        PrefixConfig,
        _CLIPCAP,
        _PREFIX_MODEL,
    ),
    "capdec": Method(
        "CapDec",
        "Learns from noisy caption vectors, then is given the image's.",
        PrefixConfig,
        _CAPDEC,
        _PREFIX_MODEL,
    ),
    "mae-gso": Method(
        "MAE-GSO",
        "Adds text to the image's vector, in the span of the prompts.",
        MaeConfig,
        _MAE,
        _PREFIX_MODEL,
    ),
    "mae-pca": Method(
        "MAE-PCA", "The same, along the prompts' principal components.", MaeConfig, _MAE, _PREFIX_MODEL
    ),
    "caps": Method(
        "Caps Captioning",
        "A capsule network and a CNN start a GRU, which also learns outside knowledge.",
        CapsConfig,
        _CAPS,
        "captioning.ml.methods.caps.model:CapsModel",
    ),
}


def method_named(name: str) -> Method:
    """Look up a method, or raise an error that lists them."""
    if name not in METHODS:
        raise MocoError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def make_config(
    method: str, preset: str = "quick", changes: Mapping[str, Any] | None = None
) -> TrainingConfig:
    """Build a method's checked settings from a preset and some changes to it."""
    chosen = method_named(method)
    if preset not in chosen.presets:
        raise MocoError(f"There is no preset {preset!r}. Choose from {', '.join(chosen.presets)}.")
    return chosen.config.parse(method, {**chosen.presets[preset], **(changes or {})})
