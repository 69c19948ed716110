"""The vision half of a vision-language model. An image's features are its tokens, flattened."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from captioning.ml.devices import fast_dtype, weights_dtype, within_memory
from captioning.ml.encoders.chat import Chat
from captioning.ml.encoders.image import ImageEncoder, normalized_square, square
from captioning.ml.encoders.pretrained import from_pretrained, move_weights, whole_vlm
from moco_common.errors import MocoError

_HEADS_AT_ONCE = 4  # so that their scores stay in the cache


class _VisionHalf(ImageEncoder):
    def last_feature_map(self) -> nn.Module:
        raise MocoError("A heat map for a phrase needs a DINOv2 or image-text encoder.")


class SmolVlmEncoder(_VisionHalf):
    """It goes round the model's processor, which would take longer than a GPU does to encode."""

    needs_gradients = False

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AttentionInterface, AutoImageProcessor

        whole = whole_vlm(name).model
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
        side = self.vision.config.image_size
        return normalized_square(
            image, side, self.processor.image_mean, self.processor.image_std, self.device
        )

    def features(self, pixels: Tensor) -> Tensor:
        return self.connector(self.vision(pixel_values=pixels).last_hidden_state).flatten(1)


class ChatEncoder(_VisionHalf):
    """Runs the model's own code for as far as its language half, and keeps what that is given."""

    def __init__(self, name: str, device: torch.device) -> None:
        whole = whole_vlm(name)
        self.device = device
        self.chat = Chat(name, whole.config)
        self.model = whole.model
        self.model.language_model = _Interceptor(whole.config.get_text_config())
        move_weights(self.model, device, weights_dtype(device))

    @torch.no_grad()
    def encode_images(self, images: Sequence[Image.Image]) -> np.ndarray:
        squares = [Image.fromarray(square(image, self.chat.side)) for image in images]
        return np.stack(within_memory(lambda rows: self._encode(squares[rows]), len(squares)))

    def _encode(self, squares: list[Image.Image]) -> list[np.ndarray]:
        inputs = self.chat.inputs(squares, [""] * len(squares)).to(self.device, weights_dtype(self.device))
        try:
            self.model(**inputs)
        except _Intercepted as intercepted:
            given = intercepted.args[0]
        tokens = given["inputs_embeds"][inputs["input_ids"] == self.model.config.image_token_id]
        # Qwen3-VL adds more of the image after its first few layers. Each token carries those parts with it.
        tokens = torch.cat([tokens, *(given.get("deepstack_visual_embeds") or ())], dim=-1)
        return list(tokens.reshape(len(squares), -1).half().cpu().numpy())


class _Intercepted(Exception):
    """Holds the arguments that a language half was called with."""


class _Interceptor(nn.Module):
    """Stands in for a language half, with none of its weights."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.blank = nn.Parameter(torch.zeros(config.hidden_size), requires_grad=False)

    def get_input_embeddings(self) -> Any:
        return lambda ids: self.blank.repeat(*ids.shape, 1)

    def forward(self, **arguments: Any) -> None:
        raise _Intercepted(arguments)


def _bfloat16_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Attend over (image, head, place, width). For a whole tile, a CPU's fused kernel takes twice as long."""
    parts = (tensor.bfloat16().split(_HEADS_AT_ONCE, dim=1) for tensor in (query * scaling, key, value))
    heads = [
        (queries @ keys.mT).softmax(dim=-1) @ values for queries, keys, values in zip(*parts, strict=True)
    ]
    return torch.cat(heads, dim=1).transpose(1, 2).to(query.dtype), None
