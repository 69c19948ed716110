"""The vision half of a SmolVLM or Idefics3 model."""

import torch
from PIL import Image
from torch import Tensor, nn

from captioning.ml.encoders.image import ImageEncoder, normalized_square
from captioning.ml.encoders.pretrained import from_pretrained, pretrained_model
from moco_common.errors import MocoError

# Their language model takes a fixed number of image tokens as plain inputs, so the tokens can be cached.
TUNABLE_TYPES = ("idefics3", "smolvlm")


class VlmEncoder(ImageEncoder):
    """An image's features are its tokens for the language model, (token, width), flattened."""

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoImageProcessor, AutoModelForImageTextToText

        whole = pretrained_model(AutoModelForImageTextToText, name).model
        self.device, self.processor = device, from_pretrained(AutoImageProcessor, name)
        self.vision, self.connector = whole.vision_model.to(device), whole.connector.to(device)

    def pixels(self, image: Image.Image) -> Tensor:
        # One tile. Splitting an image into several would multiply the time for little gain in a caption.
        side = self.vision.config.image_size
        return normalized_square(image, side, self.processor.image_mean, self.processor.image_std)

    def features(self, pixels: Tensor) -> Tensor:
        return self.connector(self.vision(pixel_values=pixels).last_hidden_state).flatten(1)

    def last_feature_map(self) -> nn.Module:
        raise MocoError("A heat map for a phrase needs a DINOv2 or image-text encoder.")
