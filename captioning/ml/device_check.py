"""Trains a method briefly on a device, and checks that the CPU agrees with the model that comes out."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from captioning.metrics import score_captions
from captioning.ml.caption_trainer import CaptionTrainer
from captioning.ml.config import TrainingConfig
from captioning.ml.data import Examples, TrainingData
from captioning.ml.encoders.loading import image_encoder, text_encoder
from captioning.ml.encoders.vectors import l2_normalize
from captioning.ml.methods.base import CaptionModel
from captioning.ml.methods.vlm.checker import check_sentences
from captioning.ml.methods.vlm.language_model import untuned_model
from captioning.ml.model_file import load_model, save_model
from captioning.ml.training.trainer import Callback

VALIDATION_IMAGES = 3
# 16-bit arithmetic differs a little from a CPU's.
MIN_COSINE = 0.99
MAX_LOSS_DIFFERENCE = 0.05
MAX_LOG_ODDS_DIFFERENCE = 0.75  # The CPU computes these in 8-bit integers.


class Comparison(NamedTuple):
    """Each pair has the device's figure, and then the CPU's for the same weights."""

    feature_cosine: float
    losses: tuple[float, float]
    ciders: tuple[float, float]

    @property
    def agrees(self) -> bool:
        difference = abs(self.losses[0] - self.losses[1]) / self.losses[1]
        return self.feature_cosine >= MIN_COSINE and difference <= MAX_LOSS_DIFFERENCE


def compare_with_cpu(
    config: TrainingConfig, pictures: Sequence[Image.Image], captions: list[list[str]], device: torch.device
) -> Comparison:
    """Encode, train, save, caption and score on `device`, and then caption and score on the CPU."""
    features = np.concatenate(
        [image_encoder(config.encoder, device).encode_images([picture]) for picture in pictures]
    )
    on_cpu = image_encoder(config.encoder, torch.device("cpu")).encode_images(pictures[:1])
    hashes = [f"{number:064x}" for number in range(len(pictures))]
    examples = Examples(hashes, features, captions, [picture.copy for picture in pictures])
    validation = examples.take(range(VALIDATION_IMAGES))
    training = examples.take(range(VALIDATION_IMAGES, len(hashes)))
    data = TrainingData(
        training, validation, lambda texts, name: text_encoder(name, device).encode_texts(texts)
    )
    with tempfile.TemporaryDirectory() as folder:
        trained = CaptionTrainer(config, data, device, Path(folder, "checkpoint"), Callback()).run()
        save_model(Path(folder, "model"), trained, training)
        results = [
            _measure(network, validation)
            for network in (trained, load_model(Path(folder, "model"), "cpu").network)
        ]
    losses, ciders = zip(*results, strict=True)
    return Comparison(float(l2_normalize(features[0]) @ l2_normalize(on_cpu[0])), losses, ciders)


def checker_difference(name: str, picture: Image.Image, sentences: list[str], device: torch.device) -> float:
    """Return how far the checker's log-odds on `device` are from the CPU's, on average."""
    features = image_encoder(name, device).encode_images([picture])
    answers = []
    for place in (device, torch.device("cpu")):
        (checks,) = check_sentences(untuned_model(name, place), features, [sentences])
        answers.append(np.array([check.log_odds for check in checks]))
    return float(np.abs(answers[0] - answers[1]).mean())


@torch.no_grad()
def _measure(model: CaptionModel, images: Examples) -> tuple[float, float]:
    written = [candidates[0].text for candidates in model.generate(images)]
    return model.loss(model.samples(images))[1].item(), score_captions(written, images.captions).scores[
        "CIDEr"
    ]
