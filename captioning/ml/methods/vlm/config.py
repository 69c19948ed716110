"""The settings of `vlm`. Imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from captioning.ml.config import TrainingConfig, setting
from captioning.ml.encoders.families import FAMILY_NAMES
from captioning.ml.encoders.names import SMOLVLM

PROMPT = "Write a short caption for this image."
PARAGRAPH_PROMPT = "Describe this image in detail."
PARAGRAPH_TOKENS = 200
LORA_SCALE = 2  # alpha, as a multiple of the rank
_WEIGHTS = 360e6  # of SmolVLM-500M's language model
_PREFIX_TOKENS = 85  # the places that its image and prompt take


class Brief(NamedTuple):
    """What an untuned model is asked about one image."""

    prompt: str = PROMPT
    names: Sequence[str] = ()  # of the classes that the image's labels give
    subject: str = ""  # the main ones as the start of a sentence, such as "two trucks"
    is_paragraph: bool = False

    def with_facts(self, prompt: str) -> str:
        return f"{prompt} It shows: {', '.join(self.names)}." if self.names else prompt


@dataclass(frozen=True)
class VlmConfig(TrainingConfig):
    encoder: str = setting(SMOLVLM, "Model", "Model", f"A {FAMILY_NAMES} model, by name or folder.")
    prompt: str = setting(PROMPT, "Model", "Prompt")
    rank: int = setting(16, "Model", "LoRA rank", least=1, most=256)
    max_images: int = setting(
        1000, "Model", "Most training images", "A larger dataset is sampled.", least=2, most=10**6
    )
    max_validation_images: int = setting(50, "Model", "Most validation images", least=2, most=500)

    @property
    def image_limits(self) -> tuple[int | None, int | None]:
        return self.max_images, self.max_validation_images

    @property
    def encoder_operations(self) -> float:
        return 220e9

    def operations(self, *, images: int, captions: int, words: int) -> float:
        return 4 * _WEIGHTS * (images * _PREFIX_TOKENS + words)  # forward, and back through frozen weights
