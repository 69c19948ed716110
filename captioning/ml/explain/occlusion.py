"""Occlusion sensitivity (the Caps paper's figure 7): how much a caption depends on each part of the image."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from captioning.ml.methods.base import CaptionModel

CELLS = 8
WINDOW = 2  # the grey patch's side, in cells
GREY = (128, 128, 128)


class Sensitivity(NamedTuple):
    caption: str
    heat: np.ndarray  # a square grid over the whole image, from 0 to 1
    largest_drop: float  # the share of a token's mean probability that the worst patch takes away


@torch.no_grad()
def occlusion(
    network: CaptionModel, image: Image.Image, sha256: str, progress: Callable[[int, int], None]
) -> Sensitivity:
    caption = network.generate(network.encode_images([image], sha256))[0][0].text

    def losses(pictures: list[Image.Image]) -> list[float]:
        samples = network.eval().samples(network.encode_images(pictures, sha256, [caption]))
        return [network.loss([sample])[1].item() for sample in samples]

    places = range(CELLS - WINDOW + 1)
    rises = np.zeros((len(places), len(places)))
    for top in places:
        progress(top, len(places))
        # The whole image goes in each batch, since 16-bit results shift a little with a batch's shape.
        whole, *covered = losses([image, *(_covered(image, top, left) for left in places)])
        rises[top] = np.array(covered) - whole
    totals, counts = np.zeros((2, CELLS, CELLS))
    for top, left in product(places, places):
        totals[top : top + WINDOW, left : left + WINDOW] += rises[top, left]
        counts[top : top + WINDOW, left : left + WINDOW] += 1
    heat = np.maximum(totals / counts, 0)
    return Sensitivity(caption, heat / max(heat.max(), 1e-12), float(1 - np.exp(-max(rises.max(), 0))))


def _covered(image: Image.Image, top: int, left: int) -> Image.Image:
    xs, ys = (
        [side * cell // CELLS for cell in (at, at + WINDOW)]
        for side, at in zip(image.size, (left, top), strict=True)
    )
    covered = image.convert("RGB")
    covered.paste(GREY, (xs[0], ys[0], xs[1], ys[1]))
    return covered
