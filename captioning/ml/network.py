"""What a family of methods gives the training loop and the model file."""

from collections.abc import Sequence
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from captioning.ml.config import TrainingConfig
from captioning.ml.devices import autocast, fast_dtype
from captioning.ml.examples import Candidate, Examples, TrainingData


class Lesson(Protocol):
    """The unit that batches are made of: one image with one or more captions."""

    @property
    def length(self) -> int:
        """Lessons of like length are batched together."""

    @property
    def captions(self) -> int: ...

    @property
    def targets(self) -> int:
        """How many tokens it teaches: its share of a batch's loss."""


class Network(nn.Module):
    def __init__(self, config: TrainingConfig, device: torch.device) -> None:
        super().__init__()
        self.config = config
        self.device = device
        self.dtype = fast_dtype(device) if config.precision == "mixed" else torch.float32

    @classmethod
    def begin(cls, config: Any, data: TrainingData, device: torch.device) -> tuple[Self, Sequence[Lesson]]:
        """Fit what needs no gradient, and return the untrained network with its training lessons."""
        raise NotImplementedError

    @classmethod
    def restore(
        cls, config: Any, facts: dict[str, Any], arrays: dict[str, np.ndarray], device: torch.device
    ) -> Self:
        """The inverse of `fitted`. The caller then loads the weights."""
        raise NotImplementedError

    def fitted(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What `begin` fitted, as JSON values and arrays."""
        raise NotImplementedError

    def lessons(self, examples: Examples) -> Sequence[Lesson]:
        """Lessons from images that the network does not learn from, for the validation loss."""
        raise NotImplementedError

    def loss(self, lessons: Sequence[Any]) -> tuple[Tensor, Tensor]:
        """What to minimise, and the cross-entropy of a token, which the curves show."""
        raise NotImplementedError

    def write(self, images: Examples, guides: Sequence[str] | None = None) -> list[list[Candidate]]:
        """Captions for each image, best first. `guides` are words that a person typed, one text an image."""
        raise NotImplementedError

    def report(self, validation: Examples) -> dict[str, Any]:
        """JSON values for the model's page."""
        return {}

    def autocast(self) -> torch.autocast:
        return autocast(self.device, self.dtype)

    def weights(self) -> dict[str, Tensor]:
        """What checkpoints and model files keep. Frozen pretrained weights are loaded by name instead."""
        return {name: value.detach() for name, value in self.named_parameters() if value.requires_grad}

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        if different := self.weights().keys() ^ weights.keys():
            raise ValueError(f"the weights do not fit the settings ({min(different)})")
        self.load_state_dict(weights, strict=False)
