"""Image-text models from transformers, such as SigLIP 2, which encode both into one pretrained space."""

from collections.abc import Callable
from functools import cached_property

import torch
from PIL import Image
from torch import Tensor, nn

from captioning.ml import calibration
from captioning.ml.devices import autocast, fast_dtype
from captioning.ml.encoders.image import ImageEncoder, normalized_square
from captioning.ml.encoders.pretrained import from_pretrained, pretrained_model, pretrained_tokenizer
from captioning.ml.encoders.text import TextEncoder
from captioning.ml.int8 import uses_int8

CPU_BATCH_TEXTS = 12


class ImageTextEncoder(ImageEncoder, TextEncoder):
    """An image's features are two unit vectors, joined: its place in the joint space, then its mean patch."""

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoImageProcessor, AutoModel

        self.name = name
        self.device = device
        self.model = pretrained_model(AutoModel, name).to(device)
        self.tokenizer = pretrained_tokenizer(name)
        self.processor = from_pretrained(AutoImageProcessor, name)
        if self.model.config.model_type == "siglip":
            self.int8_layers = self.model.vision_model.encoder

    def pixels(self, image: Image.Image) -> Tensor:
        side = self.model.config.vision_config.image_size
        return normalized_square(
            image, side, self.processor.image_mean, self.processor.image_std, self.device
        )

    def features(self, pixels: Tensor) -> Tensor:
        output = self.model.get_image_features(pixel_values=pixels, return_dict=True)
        parts = output.pooler_output, output.last_hidden_state.mean(dim=1)  # each (image, width)
        return torch.cat([nn.functional.normalize(part.float()) for part in parts], dim=1)

    def text_features(self, texts: list[str]) -> Tensor:
        if self._is_text_quantized:
            starts = range(0, len(texts), CPU_BATCH_TEXTS)
            return torch.cat([self._pooled_text(texts[at : at + CPU_BATCH_TEXTS]) for at in starts])
        with autocast(self.device, fast_dtype(self.device)):
            return self._pooled_text(texts)

    @cached_property
    def _is_text_quantized(self) -> bool:
        if self.int8_layers is None or not uses_int8(self.device):
            return False
        self._quantize(self.model.text_model.encoder, lambda: self._pooled_text(calibration.CAPTIONS))
        return True

    def _quantize(self, layers: nn.Module, calibrate: Callable[[], Tensor]) -> None:
        from transformers import AutoModel

        super()._quantize(layers, calibrate)
        # Only a heat map needs the floats again. Freshly loaded, they take no memory until they are read.
        unread = pretrained_model(AutoModel, self.name)
        for weight, fresh in zip(self.model.parameters(), unread.parameters(), strict=True):
            weight.data = fresh.data

    def _pooled_text(self, texts: list[str]) -> Tensor:
        # SigLIP learned from lower-case text padded to its full length, and it attends to the padding.
        tokens = self.tokenizer(
            [text.lower() for text in texts],
            padding="max_length",
            truncation=True,
            max_length=self.model.config.text_config.max_position_embeddings,
            return_tensors="pt",
        )["input_ids"]
        return self.model.get_text_features(tokens.to(self.device), return_dict=True).pooler_output

    def last_feature_map(self) -> nn.Module:
        return self.model.vision_model.encoder.layers[-1].layer_norm1
