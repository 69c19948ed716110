"""Frozen encoders: images and text to vectors."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from captioning.ml.config import CLIP_PREFIX, TIMM_PREFIX
from captioning.ml.devices import autocast, fast_dtype
from captioning.ml.imagenet import class_names
from captioning.ml.weights import loading, pretrained_model, pretrained_tokenizer
from worker.errors import MocoError

TEXT_BATCH = 128


def square(image: Image.Image, side: int) -> np.ndarray:
    """Bytes by row, column and colour. Squeezed, not cropped: captions also name what lies at the edges."""
    return np.array(image.convert("RGB").resize((side, side), Image.Resampling.BICUBIC))


class ImageEncoder:
    device: torch.device

    def pixels(self, image: Image.Image) -> Tensor:
        raise NotImplementedError

    def features(self, pixels: Tensor) -> Tensor:
        raise NotImplementedError

    def last_grid(self) -> nn.Module:
        """The last layer whose output still has a place for each part of the image."""
        raise NotImplementedError

    @torch.no_grad()
    def encode_images(self, images: Sequence[Image.Image]) -> np.ndarray:
        """One float16 row an image: the form that is cached."""
        pixels = torch.stack([self.pixels(image) for image in images]).to(self.device)
        with autocast(self.device, fast_dtype(self.device)):
            return self.features(pixels).half().cpu().numpy()


class TextEncoder:
    def text_features(self, texts: list[str]) -> Tensor:
        raise NotImplementedError

    @torch.no_grad()
    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """One unit row a text. Equal texts are encoded once, and batches hold texts of like length."""
        distinct = sorted(dict.fromkeys(texts), key=len)
        batches = [distinct[start : start + TEXT_BATCH] for start in range(0, len(distinct), TEXT_BATCH)]
        vectors = torch.cat([self.text_features(batch) for batch in batches]).float()
        row = {text: number for number, text in enumerate(distinct)}
        return nn.functional.normalize(vectors, dim=-1).cpu().numpy()[[row[text] for text in texts]]


class VisionTransformer(ImageEncoder):
    """DINOv2: its class token and its mean patch token, joined."""

    SIDE = 224
    MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoModel

        self.device = device
        self.model = pretrained_model(AutoModel, name).to(device)
        if self.model.config.model_type != "dinov2":
            raise MocoError(
                f"{name} is not a DINOv2 model. Name others as {CLIP_PREFIX}NAME or {TIMM_PREFIX}NAME."
            )

    def pixels(self, image: Image.Image) -> Tensor:
        values = torch.from_numpy(square(image, self.SIDE)) / 255
        return ((values - torch.tensor(self.MEAN)) / torch.tensor(self.DEVIATION)).permute(2, 0, 1)

    def features(self, pixels: Tensor) -> Tensor:
        tokens = self.model(pixel_values=pixels).last_hidden_state.float()
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=-1)

    def last_grid(self) -> nn.Module:
        return self.model.layernorm


class Cnn(ImageEncoder):
    """`timm:NAME`, `timm:hf-hub:REPOSITORY` or `timm:local-dir:FOLDER`: what its classifier is given."""

    def __init__(self, name: str, device: torch.device) -> None:
        import timm

        with loading(name):
            model: Any = timm.create_model(name.removeprefix(TIMM_PREFIX), pretrained=True)
        self.name, self.device = name, device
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

    def last_grid(self) -> nn.Module:
        raise MocoError("A heat map for a phrase needs a DINOv2 or CLIP encoder.")


class SentenceEncoder(TextEncoder):
    """A sentence-transformers model such as MiniLM: the mean of its tokens."""

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoModel

        self.device = device
        self.model = pretrained_model(AutoModel, name).to(device)
        self.tokenizer = pretrained_tokenizer(name)

    def text_features(self, texts: list[str]) -> Tensor:
        batch = self.tokenizer(texts, padding=True, truncation=True, max_length=128, return_tensors="pt")
        batch = batch.to(self.device)
        with autocast(self.device, fast_dtype(self.device)):
            tokens = self.model(**batch).last_hidden_state
        return (tokens.float() * batch["attention_mask"][..., None]).sum(dim=1)


class Clip(ImageEncoder, TextEncoder):
    """`clip:ARCHITECTURE:WEIGHTS`, `clip:hf-hub:REPOSITORY` or `clip:local-dir:FOLDER`, by open_clip."""

    def __init__(self, name: str, device: torch.device) -> None:
        import open_clip

        architecture, tag, published = name.removeprefix(CLIP_PREFIX), None, {}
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

    def last_grid(self) -> nn.Module:
        visual = self.model.visual
        if hasattr(visual, "layer4"):
            return visual.layer4
        if hasattr(visual, "transformer"):
            return visual.transformer.resblocks[-1].ln_1
        raise MocoError("Heat maps need one of open_clip's own ResNet or ViT image encoders.")


def image_encoder(name: str, device: torch.device) -> ImageEncoder:
    if name.startswith(TIMM_PREFIX):
        return _loaded(Cnn, name, device)
    return _loaded(Clip if name.startswith(CLIP_PREFIX) else VisionTransformer, name, device)


def text_encoder(name: str, device: torch.device) -> TextEncoder:
    return _loaded(Clip if name.startswith(CLIP_PREFIX) else SentenceEncoder, name, device)


@lru_cache(maxsize=4)
def corpus_vectors(name: str, texts: tuple[str, ...], device: torch.device) -> np.ndarray:
    """`encode_texts`, remembered, since the runs of a study all encode the same captions."""
    return text_encoder(name, device).encode_texts(texts)


@lru_cache(maxsize=4)
def _loaded(kind: Any, name: str, device: torch.device) -> Any:
    # Building a model draws random numbers. A run must not depend on whether it was already loaded.
    with torch.random.fork_rng(devices=[]):
        return kind(name, device)
