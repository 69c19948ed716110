"""The settings of ClipCap, CapDec and MAE-MilitIC. Imports no torch."""

from dataclasses import dataclass
from typing import Any

from captioning.ml.config import TrainingConfig, setting
from captioning.ml.encoders.names import SENTENCE_ENCODER
from moco_common.errors import MocoError

COMPACT = "compact"
DRAWN_PROMPTS = "dataset"
SHIPPED_PROMPTS = "military"
GUIDES = ("retrieved", "prompt", "draft", "reference")


@dataclass(frozen=True)
class PrefixConfig(TrainingConfig):
    """ClipCap and CapDec: encoder, mapper, prefix, decoder."""

    text_encoder: str = setting(
        SENTENCE_ENCODER,
        "Encoder",
        "Text encoder",
        "For the fitted space. An image-text model uses its own.",
    )
    noise: float = setting(
        0.0, "Encoder", "Noise", "Variance added to each vector in training.", least=0, most=1
    )
    mapper: str = setting("linear", "Mapper", "Mapper", choices=("linear", "transformer"))
    prefix_length: int = setting(4, "Mapper", "Prefix length", least=1, most=100)
    mapper_layers: int = setting(8, "Mapper", "Layers", "Of the transformer mapper.", least=1, most=24)
    decoder: str = setting(
        COMPACT, "Decoder", "Decoder", f"“{COMPACT}” learns from scratch; or name a GPT-2 model or folder."
    )
    finetune: bool = setting(False, "Decoder", "Fine-tune GPT-2")
    width: int = setting(192, "Decoder", "Width", "Of the compact decoder.", least=16, most=2048)
    layers: int = setting(2, "Decoder", "Layers", "Of the compact decoder.", least=1, most=24)
    dropout: float = setting(0.1, "Decoder", "Dropout", "In the parts that learn.", least=0, most=0.9)

    def check(self) -> None:
        if self.width % 8:
            raise MocoError(f"width must be a multiple of 8, not {self.width}.")

    @property
    def shares_prefix(self) -> bool:
        """Whether all captions of an image are learned from one vector."""
        return self.method != "capdec" and not self.is_oracle

    def operations(self, *, images: int, captions: int, words: int) -> float:
        compact = self.decoder == COMPACT
        width, layers, vocabulary = (self.width, self.layers, 2000) if compact else (768, 12, 50_257)
        prefix_tokens = (images if self.shares_prefix else captions) * self.prefix_length
        decoder = (prefix_tokens + words) * layers * 12 * width**2 + words * vocabulary * width
        mapper = 2 * prefix_tokens * self.mapper_layers * 8 * width**2 if self.mapper == "transformer" else 0
        # A weight costs 2 operations forward, 2 to pass the gradient on and 2 more if it learns.
        return (6 if compact or self.finetune else 4) * decoder + 6 * mapper


@dataclass(frozen=True)
class MaeConfig(PrefixConfig):
    """MAE-MilitIC: the same, with the image vector augmented before the mapper."""

    prompts: str = setting(DRAWN_PROMPTS, "MAE", "Prompt set", "Its sentences span the subspace.")
    guide: str = setting(
        "retrieved",
        "MAE",
        "Guide",
        "Where the text vector comes from. “reference” is an oracle: it reads the answer.",
        choices=GUIDES,
    )
    epsilon: float = setting(0.1, "MAE", "Augmenting power ε", least=0, most=1)
    loss_weight: float = setting(0.1, "MAE", "Loss weight λ", least=0, most=0.99)
    components: int = setting(10, "MAE", "Principal components", "For mae-pca.", least=1, most=1000)
    ratio_limit: float = setting(3.0, "MAE", "Bound on Σα/Σβ", least=1, most=1000)
    mapping: bool = setting(True, "MAE", "Mapping")
    augmentation: bool = setting(True, "MAE", "Augmentation")
    residual: bool = setting(True, "MAE", "Residual")

    @property
    def is_oracle(self) -> bool:
        return self.guide == "reference"

    def decoding(self) -> dict[str, Any]:
        return {**super().decoding(), "guide": self.guide}
