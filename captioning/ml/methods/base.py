"""What a family of methods gives the training loop and the model file."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from PIL import Image

from captioning.ml.config import TrainingConfig
from captioning.ml.data import Beam, Candidate, Examples, TrainingData
from captioning.ml.encoders.loading import image_encoder
from captioning.ml.methods.vocabulary import Vocabulary
from captioning.ml.training.trainer import Run, Sample, TrainableModule
from moco_common.errors import MocoError


class CaptionModel(TrainableModule):
    """The second value of its `loss` is the cross-entropy of a token."""

    def __init__(self, config: TrainingConfig, device: torch.device) -> None:
        super().__init__(config.precision, device)
        self.config = config

    @classmethod
    def build(cls, config: Any, data: TrainingData, run: Run) -> tuple[Self, Sequence[Sample]]:
        """Fit all that comes before the decoder, and return the untrained network with its lessons."""
        raise NotImplementedError

    @classmethod
    def restore(
        cls, config: Any, facts: dict[str, Any], arrays: dict[str, np.ndarray], device: torch.device
    ) -> Self:
        """The inverse of `fitted`. The caller then loads the weights."""
        raise NotImplementedError

    def extra_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What `begin` fitted, as JSON values and arrays."""
        raise NotImplementedError

    def samples(self, examples: Examples) -> Sequence[Sample]:
        """Lessons from images that the network does not learn from, for the validation loss."""
        raise NotImplementedError

    def generate(self, images: Examples, guides: Sequence[str] | None = None) -> list[list[Candidate]]:
        """Captions for each image, best first. `guides` are words that a person typed, one text an image."""
        raise NotImplementedError

    def encode_images(
        self, pictures: Sequence[Image.Image], sha256: str, captions: Sequence[str] = ()
    ) -> Examples:
        """Views of one image that is in no cache."""
        features = image_encoder(self.config.encoder, self.device).encode_images(pictures)
        count = len(pictures)
        return Examples(
            [sha256] * count, features, [list(captions)] * count, [each.copy for each in pictures]
        )

    def report(self, validation: Examples) -> dict[str, Any]:
        """JSON values for the model's page."""
        return {}


def as_candidates(found: list[list[Beam]], vocabulary: Vocabulary) -> list[list[Candidate]]:
    if not all(found):
        raise MocoError("The model's output is not a number. Train it again with a lower learning_rate.")
    return [
        [Candidate(vocabulary.decode(beam.tokens), math.exp(beam.score)) for beam in beams] for beams in found
    ]
