"""Which parts of an image make it match a phrase (the paper's figure 8), by Grad-CAM."""

import base64
import io
import math

import numpy as np
import torch
from PIL import Image, ImageOps

from captioning.ml.encoders.image import ImageEncoder
from captioning.ml.encoders.joint_space import JointSpace


def grad_cam(encoder: ImageEncoder, space: JointSpace, image: Image.Image, phrase: np.ndarray) -> np.ndarray:
    """A square grid over the whole image, from 0 to 1. `phrase` is a vector of the joint space."""
    outputs = []

    def keep(layer: object, inputs: object, output: torch.Tensor) -> torch.Tensor:
        outputs.append(output.detach().requires_grad_())  # Gradients need go no further back than this.
        return outputs[0]

    square = image.resize((max(image.size),) * 2)  # CLIP would crop the sides away.
    with encoder.last_feature_map().register_forward_hook(keep), torch.enable_grad():
        features = encoder.features(encoder.pixels(square)[None].to(encoder.device))[0]
        match = features @ torch.tensor(space.weights @ phrase, device=encoder.device)
        values = outputs[0][0].detach()
        gradient = torch.autograd.grad(match, outputs[0])[0][0]
    if values.ndim == 3:  # a ResNet's (channel, row, column)
        values = values.flatten(1).T
        gradient = gradient.flatten(1).T
    side = math.isqrt(len(values))
    # This leaves out a transformer's class token.
    values = values[-(side**2) :]
    gradient = gradient[-(side**2) :]
    heat = (values @ gradient.mean(dim=0)).reshape(side, side).cpu().numpy()
    heat = np.maximum(heat - heat.mean(), 0)
    return heat / max(heat.max(), 1e-12)


def overlay(image: Image.Image, heat: np.ndarray) -> str:
    """A JPEG in base64: the image dimmed where it does not matter, and red to yellow where it does."""
    grey = Image.fromarray((heat * 255).astype(np.uint8)).resize(image.size, Image.Resampling.BICUBIC)
    tinted = Image.blend(image, ImageOps.colorize(grey, "#b00020", "#ffee58", mid="#ff6d00"), 0.5)
    dimmed = image.point(lambda value: value // 2)
    jpeg = io.BytesIO()
    Image.composite(tinted, dimmed, grey.point(lambda value: min(value * 2, 255))).save(
        jpeg, "JPEG", quality=85
    )
    return base64.b64encode(jpeg.getvalue()).decode()
