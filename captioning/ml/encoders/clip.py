"""CLIP models, which encode images and text into one space."""

from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from captioning.ml.encoders.image import ImageEncoder
from captioning.ml.encoders.names import CLIP_PREFIX
from captioning.ml.encoders.pretrained import loading
from captioning.ml.encoders.text import TextEncoder
from moco_common.errors import MocoError


class ClipEncoder(ImageEncoder, TextEncoder):
    """`clip:ARCHITECTURE:WEIGHTS`, `clip:hf-hub:REPOSITORY` or `clip:local-dir:FOLDER`, by open_clip."""

    def __init__(self, name: str, device: torch.device) -> None:
        import open_clip

        architecture = name.removeprefix(CLIP_PREFIX)
        tag = None
        published = {}
        if not architecture.startswith(("hf-hub:", "local-dir:")):
            architecture, _, tag = architecture.partition(":")
            if not (published := open_clip.get_pretrained_cfg(architecture, tag)):
                raise MocoError(f"open_clip has no {name}. `open_clip.list_pretrained()` lists what it has.")
        with loading(name):
            model, _, self.preprocess = open_clip.create_model_and_transforms(
                architecture,
                pretrained=tag,
                require_pretrained=True,
                force_quick_gelu=published.get("quick_gelu", False),  # open_clip alone would only warn
            )
            self.tokenizer = open_clip.get_tokenizer(architecture)
        self.device = device
        self.model: Any = model.eval().requires_grad_(False).to(device)

    def pixels(self, image: Image.Image) -> Tensor:
        return self.preprocess(image)

    def features(self, pixels: Tensor) -> Tensor:
        return self.model.encode_image(pixels, normalize=True)

    def text_features(self, texts: list[str]) -> Tensor:
        return self.model.encode_text(self.tokenizer(texts).to(self.device))

    def last_feature_map(self) -> nn.Module:
        visual = self.model.visual
        if hasattr(visual, "layer4"):
            return visual.layer4
        if hasattr(visual, "transformer"):
            return visual.transformer.resblocks[-1].ln_1
        raise MocoError("Heat maps need one of open_clip's own ResNet or ViT image encoders.")
