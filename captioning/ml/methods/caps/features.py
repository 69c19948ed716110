"""Extracts the decoder's image features from the CNN and from the capsules."""

from typing import Any

import numpy as np
import torch

from captioning.ml.data import Examples, TrainingData
from captioning.ml.encoders.image import CnnEncoder, square
from captioning.ml.encoders.loading import image_encoder
from captioning.ml.methods.caps.capsules import CapsuleNetwork
from captioning.ml.methods.caps.classes import choose_classes
from captioning.ml.methods.caps.classifier_training import train_classifier
from captioning.ml.methods.caps.classifiers import Classifier, TunedCnn
from captioning.ml.methods.caps.config import SHAPES, CapsConfig
from captioning.ml.training.trainer import Callback, Run

READ_BATCH = 16


class FeatureExtractor:
    """Turns images into features. It is given pixels and the CNN's vectors, and never a label."""

    def __init__(self, config: CapsConfig, classes: int, device: torch.device) -> None:
        self.capsules = self.tuned = None
        if config.capsules:
            self.capsules = CapsuleNetwork(SHAPES[config.capsule_size], classes, config.precision, device)
        if config.finetune:
            torch.manual_seed(config.seed)  # It starts the same with capsules and without.
            self.tuned = TunedCnn(pretrained_cnn(config, device), classes, config.precision)

    @property
    def classifiers(self) -> list[Classifier]:
        return [classifier for classifier in (self.tuned, self.capsules) if classifier]

    @torch.no_grad()
    def blocks(self, images: Examples, callback: Callback | None = None) -> list[np.ndarray]:
        """Return the CNN's features and then the capsules', each as (image, width)."""
        found: list[list[np.ndarray]] = [[] for _ in self.classifiers]
        for start in range(0, len(images) if found else 0, READ_BATCH):
            if callback:
                callback.reading(start, len(images))
            pictures = [load() for load in images.pictures[start : start + READ_BATCH]]
            for rows, classifier in zip(found, self.classifiers, strict=True):
                colours = classifier.colours([square(picture, classifier.side) for picture in pictures])
                rows.append(classifier.eval().features(colours).cpu().numpy())
        frozen = [] if self.tuned else [images.features.astype(np.float32)]
        return [*frozen, *map(np.concatenate, found)]


def train_extractor(
    config: CapsConfig, data: TrainingData, run: Run
) -> tuple[FeatureExtractor, dict[str, Any]]:
    if not (config.capsules or config.finetune):
        return FeatureExtractor(config, 0, run.device), {"classes": []}
    classes = choose_classes(data, config.classes)
    extractor = FeatureExtractor(config, len(classes.names), run.device)
    if extractor.capsules:
        train_classifier(
            extractor.capsules, config.capsule_size, config.capsule_schedule(), data, classes, run
        )
    if extractor.tuned:
        schedule = config.finetune_schedule(extractor.tuned.body.pretrained_cfg["architecture"])
        train_classifier(extractor.tuned, config.encoder, schedule, data, classes, run)
    return extractor, {"classes": classes.names, "class_source": classes.source}


def pretrained_cnn(config: CapsConfig, device: torch.device) -> CnnEncoder:
    encoder = image_encoder(config.encoder, device)
    assert isinstance(encoder, CnnEncoder)
    return encoder
