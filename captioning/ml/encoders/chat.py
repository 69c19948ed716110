"""How one image and one prompt stand in a vision-language model's chat."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

from captioning.ml.encoders.families import SMOLVLM_TYPES
from captioning.ml.encoders.pretrained import from_pretrained
from captioning.ml.reasoning import with_reasoning_closed

FREE_SIDE = 448  # for a model that takes any size
_PLACEHOLDER = "PROMPT"


class Chat:
    """A model's processor, and its chat template cut in two at the prompt."""

    def __init__(self, name: str, config: Any) -> None:
        from transformers import AutoProcessor

        self.side = picture_side(config)
        self.processor = from_pretrained(AutoProcessor, name, **processor_options(config))
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": _PLACEHOLDER}]}
        text = self.processor.apply_chat_template([turn], add_generation_prompt=True, enable_thinking=False)
        self.before_prompt, _, self.after_prompt = with_reasoning_closed(text).rpartition(_PLACEHOLDER)

    def inputs(self, pictures: Sequence[Image.Image], endings: Sequence[str]) -> Any:
        """Return the whole model's inputs. Each ending stands where its picture's prompt starts."""
        first_token = self.processor.tokenizer.bos_token
        return self.processor(
            text=[self.before_prompt + ending for ending in endings],
            images=[[picture] for picture in pictures],
            add_special_tokens=not (first_token and self.before_prompt.startswith(first_token)),
            padding=True,
            padding_side="left",
            return_tensors="pt",
        )


def picture_side(config: Any) -> int:
    """Return the side of the one square tile that the model is shown."""
    side = getattr(getattr(config, "vision_config", None), "image_size", None) or FREE_SIDE
    return side if isinstance(side, int) else side[0]


def processor_options(config: Any) -> dict[str, Any]:
    """One tile. Splitting an image into several would multiply the time for little gain in a caption."""
    if config.model_type in SMOLVLM_TYPES:
        return {"do_image_splitting": False, "size": {"longest_edge": picture_side(config)}}
    return {}
