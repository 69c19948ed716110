"""Frozen encoders that turn images into vectors."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from captioning.ml import calibration
from captioning.ml.devices import autocast, fast_dtype, within_memory
from captioning.ml.encoders.imagenet import class_names
from captioning.ml.encoders.names import TIMM_PREFIX
from captioning.ml.encoders.pretrained import loading, pretrained_model
from captioning.ml.int8 import quantize, uses_int8
from moco_common.errors import MocoError

CPU_BATCH_PIXELS = 4 * 224**2  # More at once would outgrow the cache of a CPU.


def square(image: Image.Image, side: int) -> np.ndarray:
    """Resize to bytes (side, side, 3). It squeezes rather than crops, since captions name things at the
    edges.
    """
    return np.array(image.convert("RGB").resize((side, side), Image.Resampling.BICUBIC))


def normalized_square(
    image: Image.Image, side: int, mean: Sequence[float], deviation: Sequence[float], device: torch.device
) -> Tensor:
    """Resize to (colour, side, side), and standardise each colour. Only the bytes travel to the device."""
    values = torch.from_numpy(square(image, side)).to(device) / 255
    centred = values - torch.tensor(mean, device=device)
    return (centred / torch.tensor(deviation, device=device)).permute(2, 0, 1)


class ImageEncoder:
    device: torch.device
    int8_layers: nn.Module | None = None  # the part that is known to keep its accuracy in integers
    needs_gradients = True  # for heat maps

    def pixels(self, image: Image.Image) -> Tensor:
        """Preprocess one image to (colour, row, column)."""
        raise NotImplementedError

    def features(self, pixels: Tensor) -> Tensor:
        """Encode pixels (image, colour, row, column) to (image, width)."""
        raise NotImplementedError

    def last_feature_map(self) -> nn.Module:
        """The last layer whose output still has a place for each part of the image."""
        raise NotImplementedError

    @torch.no_grad()
    def encode_images(self, images: Sequence[Image.Image]) -> np.ndarray:
        """Return float16 features (image, width), the form that is cached."""
        pixels = self._pixels_on_device(images)  # (image, colour, row, column)
        if self._is_quantized:
            batches = pixels.split(max(1, CPU_BATCH_PIXELS // pixels[0, 0].numel()))
            return torch.cat([self.features(batch) for batch in batches]).half().numpy()

        def encode(rows: slice) -> list[np.ndarray]:
            with autocast(self.device, fast_dtype(self.device)):
                return list(self.features(pixels[rows]).half().cpu().numpy())

        return np.stack(within_memory(encode, len(pixels)))

    def _pixels_on_device(self, images: Sequence[Image.Image]) -> Tensor:
        if self.device.type == "cpu":
            return torch.stack([self.pixels(image) for image in images])
        # One core resizes far fewer images than an accelerator encodes.
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            return torch.stack([pixels.to(self.device) for pixels in threads.map(self.pixels, images)])

    @cached_property
    def _is_quantized(self) -> bool:
        if self.int8_layers is None or not uses_int8(self.device):
            return False
        self._quantize(self.int8_layers, lambda: self.features(self.pixels(calibration.photo())[None]))
        return True

    def _quantize(self, layers: nn.Module, calibrate: Callable[[], Tensor]) -> None:
        quantize(layers, calibrate, keep_floats=self.needs_gradients)


class Dinov2Encoder(ImageEncoder):
    """DINOv2: its class token and its mean patch token, joined."""

    SIDE = 224
    MEAN = (0.485, 0.456, 0.406)
    DEVIATION = (0.229, 0.224, 0.225)

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoModel

        self.device = device
        self.model = pretrained_model(AutoModel, name).to(device)
        self.int8_layers = self.model.encoder

    def pixels(self, image: Image.Image) -> Tensor:
        return normalized_square(image, self.SIDE, self.MEAN, self.DEVIATION, self.device)

    def features(self, pixels: Tensor) -> Tensor:
        tokens = self.model(pixel_values=pixels).last_hidden_state.float()
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=-1)

    def last_feature_map(self) -> nn.Module:
        return self.model.layernorm


class CnnEncoder(ImageEncoder):
    """A timm CNN up to its classifier: `timm:NAME`, `timm:hf-hub:REPOSITORY` or `timm:local-dir:FOLDER`."""

    def __init__(self, name: str, device: torch.device) -> None:
        import timm

        with loading(name):
            model: Any = timm.create_model(name.removeprefix(TIMM_PREFIX), pretrained=True)
        self.name = name
        self.device = device
        self.model = model.eval().requires_grad_(False).to(device)
        published = self.model.pretrained_cfg
        self.side: int = published["input_size"][-1]
        self.mean, self.deviation = (torch.tensor(published[key])[:, None, None] for key in ("mean", "std"))

    def pixels(self, image: Image.Image) -> Tensor:
        return self.normalised(torch.from_numpy(square(image, self.side)).permute(2, 0, 1) / 255)

    def normalised(self, colours: Tensor) -> Tensor:
        return (colours - self.mean.to(colours.device)) / self.deviation.to(colours.device)

    def features(self, pixels: Tensor) -> Tensor:
        return self.model.forward_head(self.model.forward_features(pixels), pre_logits=True)

    @torch.no_grad()
    def top_labels(self, features: np.ndarray, count: int) -> list[list[str]]:
        names = self.model.pretrained_cfg.get("label_names") or class_names(self.model.num_classes)
        if not names:
            raise MocoError(f"{self.name} has no names for its classes. Set knowledge to false.")
        classifier = self.model.get_classifier()
        rows = torch.from_numpy(features).to(self.device).float()
        if isinstance(classifier, nn.Conv2d):
            rows = rows[..., None, None]
        best = [
            classifier(batch).flatten(1).topk(min(count, len(names))).indices for batch in rows.split(1024)
        ]
        return [[names[number] for number in row] for row in torch.cat(best).tolist()]

    def last_feature_map(self) -> nn.Module:
        raise MocoError("A heat map for a phrase needs a DINOv2 or CLIP encoder.")
