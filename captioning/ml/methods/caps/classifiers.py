"""Networks that learn the dataset's classes first, and then give the decoder their features."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from captioning.ml.encoders.image import CnnEncoder
from captioning.ml.training.trainer import TrainableModule

SMALLEST_CROP = 0.6  # of each side
LIGHT_CHANGE = 0.3


@dataclass(frozen=True)
class ImageSample:
    square: np.ndarray  # bytes by row, column and colour
    present: np.ndarray  # 1 for each class that it shows

    length = 0
    captions = 1
    targets = 1


class Classifier(TrainableModule):
    """The base class. Its methods take pixels from 0 to 1, shaped (image, colour, row, column)."""

    stage: str
    side: int
    feature_size: int

    def scores(self, colours: Tensor) -> Tensor:
        raise NotImplementedError

    def features(self, colours: Tensor) -> Tensor:
        raise NotImplementedError

    def weights(self) -> dict[str, Tensor]:
        return self.state_dict()  # with batch normalisation's statistics

    def colours(self, squares: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(squares)).to(self.device).permute(0, 3, 1, 2) / 255

    def batch(self, samples: Sequence[ImageSample]) -> tuple[Tensor, Tensor]:
        colours = self.colours([sample.square for sample in samples])
        present = torch.from_numpy(np.stack([sample.present for sample in samples])).to(self.device)
        return _varied(colours) if self.training else colours, present


class TunedCnn(Classifier):
    """A copy of the CNN, with a new last layer for the dataset's classes."""

    stage = "cnn"

    def __init__(self, cnn: CnnEncoder, classes: int, precision: str) -> None:
        super().__init__(precision, cnn.device)
        self.side = cnn.side
        self.normalised = cnn.normalised
        self.body: Any = copy.deepcopy(cnn.model).requires_grad_()
        self.body.reset_classifier(0)
        self.feature_size = self.body.head_hidden_size
        self.head = nn.Linear(self.feature_size, classes, device=cnn.device)

    def train(self, mode: bool = True) -> "TunedCnn":
        super().train(mode)
        self.body.eval()  # Small batches would spoil the pretrained normalisation statistics.
        return self

    def features(self, colours: Tensor) -> Tensor:
        with self.autocast():
            grid = self.body.forward_features(self.normalised(colours))
            return self.body.forward_head(grid, pre_logits=True).float()

    def scores(self, colours: Tensor) -> Tensor:
        return self.head(self.features(colours))

    def loss(self, samples: Sequence[ImageSample]) -> tuple[Tensor, Tensor]:
        colours, present = self.batch(samples)
        loss = nn.functional.cross_entropy(self.scores(colours), present / present.sum(dim=1, keepdim=True))
        return loss, loss


def _varied(colours: Tensor) -> Tensor:
    """Each image cropped and lit at random, and every second one mirrored."""
    count = len(colours)
    scale = torch.empty(count, 1).uniform_(SMALLEST_CROP, 1)
    mirror = torch.cat([torch.randint(2, (count, 1)) * 2 - 1, torch.ones(count, 1)], dim=1)
    shift = (1 - scale) * (2 * torch.rand(count, 2) - 1)
    placement = torch.cat([torch.diag_embed(scale * mirror), shift[..., None]], dim=2).to(colours.device)
    grid = nn.functional.affine_grid(placement, list(colours.shape), align_corners=False)
    cropped = nn.functional.grid_sample(colours, grid, align_corners=False)
    contrast, brightness = (1 + LIGHT_CHANGE * (2 * torch.rand(2, count, 1, 1, 1) - 1)).to(colours.device)
    mean = cropped.mean(dim=(1, 2, 3), keepdim=True)
    return ((cropped - mean) * contrast + mean * brightness).clamp(0, 1)
