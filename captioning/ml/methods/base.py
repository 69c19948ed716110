"""The base class of every trainable captioner."""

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
    """A trainable captioner. The second value of its `loss` is the token cross-entropy."""

    def __init__(self, config: TrainingConfig, device: torch.device) -> None:
        super().__init__(config.precision, device)
        self.config = config

    @classmethod
    def build(cls, config: Any, data: TrainingData, run: Run) -> tuple[Self, Sequence[Sample]]:
        """Fit everything before the decoder, and return the untrained model with its training samples."""
        raise NotImplementedError

    @classmethod
    def restore(
        cls, config: Any, facts: dict[str, Any], arrays: dict[str, np.ndarray], device: torch.device
    ) -> Self:
        """Rebuild a model from what `extra_state` gave. The caller then loads the weights."""
        raise NotImplementedError

    def extra_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Return what `build` fitted, as JSON values and named arrays."""
        raise NotImplementedError

    def samples(self, examples: Examples) -> Sequence[Sample]:
        """Turn held-out images into samples for the validation loss."""
        raise NotImplementedError

    def generate(self, images: Examples, guides: Sequence[str] | None = None) -> list[list[Candidate]]:
        """Return each image's captions, best first. `guides` holds a person's typed words for each image."""
        raise NotImplementedError

    def encode_images(
        self, pictures: Sequence[Image.Image], sha256: str, captions: Sequence[str] = ()
    ) -> Examples:
        """Encode one or more views of a single image, without using a cache."""
        features = image_encoder(self.config.encoder, self.device).encode_images(pictures)
        count = len(pictures)
        return Examples(
            [sha256] * count, features, [list(captions)] * count, [picture.copy for picture in pictures]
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
