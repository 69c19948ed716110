"""The parallel capsule network: a branch for each colour, routed to one capsule a class."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from captioning.ml.methods.caps.classifiers import Classifier, ImageSample
from captioning.ml.methods.caps.config import CLASS_WIDTH, PRIMARY_WIDTH, CapsuleShape, Layer

ROUNDS = 3
PRESENT = 0.9
ABSENT = 0.1
ABSENT_WEIGHT = 0.5
RECONSTRUCTION_WEIGHT = 0.392  # Sabour et al.'s 0.0005 for each of 784 pixels, as a weight on the mean
FEATURES = 1024


def squash(vectors: Tensor) -> Tensor:
    """The same direction, with a length l² / (1 + l²) that can be read as a probability."""
    squared = vectors.square().sum(dim=-1, keepdim=True)
    return vectors * (squared + 1e-12).sqrt() / (1 + squared)


def route(votes: Tensor, rounds: int = ROUNDS) -> Tensor:
    """Routing by agreement, from (image, class, input capsule, width) to (image, class, width)."""

    def outputs(agreement: Tensor) -> Tensor:
        return squash((agreement.softmax(dim=1)[:, :, None] @ votes)[:, :, 0])

    agreement = votes.new_zeros(votes.shape[:3])
    with torch.no_grad():  # The couplings are found, not learned, so only the last round needs a gradient.
        for _ in range(rounds - 1):
            agreement += (outputs(agreement)[:, :, None] @ votes.mT)[:, :, 0]
    return outputs(agreement)


def margin_loss(lengths: Tensor, present: Tensor) -> Tensor:
    too_short = (PRESENT - lengths).relu()
    too_long = (lengths - ABSENT).relu()
    return (present * too_short**2 + ABSENT_WEIGHT * (1 - present) * too_long**2).sum(dim=1).mean()


def predicted(lengths: Tensor) -> Tensor:
    """The capsules longer than 0.5, else the longest."""
    return (lengths > 0.5) | (lengths == lengths.amax(dim=1, keepdim=True))


class CapsuleNetwork(Classifier):
    stage = "capsules"

    def __init__(self, shape: CapsuleShape, classes: int, precision: str, device: torch.device) -> None:
        super().__init__(precision, device)
        self.shape = shape
        self.side = shape.side
        self.feature_size = FEATURES
        self.branches = nn.ModuleList(_branch(shape) for _ in range(3))
        # Scaled so that a class capsule starts at a length where squash still has a slope.
        deviation = 0.1 * classes / shape.primary_capsules**0.5
        matrices = shape.capsules_a_place if shape.for_few_images else shape.primary_capsules
        size = matrices, PRIMARY_WIDTH, classes * CLASS_WIDTH
        self.transforms = nn.Parameter(torch.randn(size) * min(deviation, 0.5))
        self.decoder = nn.Sequential(
            nn.Linear(classes * CLASS_WIDTH, 512), nn.ReLU(), nn.Linear(512, FEATURES), nn.ReLU()
        )
        self.painter = nn.Linear(FEATURES, 3 * shape.rebuilt_side**2)
        self.to(device)

    def forward(self, colours: Tensor) -> Tensor:
        """The class capsules: (image, class, width)."""
        with self.autocast():
            planes = ((colours - 0.5) * 4).split(1, dim=1)
            grids = [branch(plane) for branch, plane in zip(self.branches, planes, strict=True)]
        joined = torch.cat(grids, dim=1).permute(0, 2, 3, 1).float()
        primary = squash(joined.reshape(-1, len(self.transforms), PRIMARY_WIDTH))
        votes = (primary.transpose(0, 1) @ self.transforms).unflatten(1, (len(colours), -1))
        # From (matrix, image, place, class, width).
        return route(votes.unflatten(3, (-1, CLASS_WIDTH)).permute(1, 3, 0, 2, 4).flatten(2, 3).contiguous())

    def scores(self, colours: Tensor) -> Tensor:
        return self(colours).norm(dim=-1)

    def features(self, colours: Tensor) -> Tensor:
        """Masked by the predicted classes. The true ones would leak the label."""
        capsules = self(colours)
        return self._decoded(capsules, predicted(capsules.norm(dim=-1)))

    def rebuilt(self, features: Tensor) -> Tensor:
        with self.autocast():
            return self.painter(features).float().sigmoid().unflatten(1, (3, self.shape.rebuilt_side, -1))

    def loss(self, samples: Sequence[ImageSample]) -> tuple[Tensor, Tensor]:
        colours, present = self.batch(samples)
        capsules = self(colours)
        margin = margin_loss(capsules.norm(dim=-1), present)
        small = nn.functional.interpolate(colours, self.shape.rebuilt_side, mode="bilinear", antialias=True)
        reconstruction = nn.functional.mse_loss(self.rebuilt(self._decoded(capsules, present)), small)
        return margin + RECONSTRUCTION_WEIGHT * reconstruction, margin

    def _decoded(self, capsules: Tensor, mask: Tensor) -> Tensor:
        with self.autocast():
            return self.decoder((capsules * mask[..., None]).flatten(1)).float()


def _branch(shape: CapsuleShape) -> nn.Sequential:
    steps: list[Any] = []
    for before, layer in pairwise([Layer(1, 0, 0), *shape.layers]):
        steps.append(nn.Conv2d(before.channels, layer.channels, layer.kernel, layer.stride))
        nn.init.kaiming_normal_(steps[-1].weight, nonlinearity="relu")
        if shape.for_few_images:
            steps.append(nn.BatchNorm2d(layer.channels))
        steps.append(nn.ReLU())
    return nn.Sequential(*steps[:-1])  # Primary capsules are squashed instead.
