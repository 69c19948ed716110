"""The vision half of a SmolVLM or Idefics3 model."""

from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from captioning.ml.devices import fast_dtype, weights_dtype
from captioning.ml.encoders.image import ImageEncoder, normalized_square
from captioning.ml.encoders.pretrained import from_pretrained, move_weights, pretrained_model
from moco_common.errors import MocoError

# Their language model takes a fixed number of image tokens as plain inputs, so the tokens can be cached.
TUNABLE_TYPES = ("idefics3", "smolvlm")
_HEADS_AT_ONCE = 4  # so that their scores stay in the cache


class VlmEncoder(ImageEncoder):
    """An image's features are its tokens for the language model, (token, width), flattened."""

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AttentionInterface, AutoImageProcessor, AutoModelForImageTextToText

        # In the type that it was saved in, the half that we drop is never read from the disk.
        whole = pretrained_model(AutoModelForImageTextToText, name, dtype="auto").model
        self.device = device
        self.processor = from_pretrained(AutoImageProcessor, name)
        self.vision = move_weights(whole.vision_model, device, weights_dtype(device))
        self.connector = move_weights(whole.connector, device, weights_dtype(device))
        self.int8_layers = self.vision.encoder
        # The patches come transposed, and every layer would copy them before it could normalise them.
        self.vision.embeddings.register_forward_hook(lambda module, inputs, patches: patches.contiguous())
        if device.type == "cpu" and fast_dtype(device) == torch.bfloat16:
            AttentionInterface.register("bfloat16_products", _bfloat16_attention)
            self.vision.config._attn_implementation = "bfloat16_products"

    def pixels(self, image: Image.Image) -> Tensor:
        # One tile. Splitting an image into several would multiply the time for little gain in a caption.
        side = self.vision.config.image_size
        return normalized_square(
            image, side, self.processor.image_mean, self.processor.image_std, self.device
        )

    def features(self, pixels: Tensor) -> Tensor:
        return self.connector(self.vision(pixel_values=pixels).last_hidden_state).flatten(1)

    def last_feature_map(self) -> nn.Module:
        raise MocoError("A heat map for a phrase needs a DINOv2 or image-text encoder.")


def _bfloat16_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Attend over (image, head, place, width). For a whole tile, a CPU's fused kernel takes twice as long."""
    parts = (each.bfloat16().split(_HEADS_AT_ONCE, dim=1) for each in (query * scaling, key, value))
    heads = [
        (queries @ keys.mT).softmax(dim=-1) @ values for queries, keys, values in zip(*parts, strict=True)
    ]
    return torch.cat(heads, dim=1).transpose(1, 2).to(query.dtype), None
