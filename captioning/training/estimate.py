"""How long a run will take, worked out without torch."""

import time
from dataclasses import dataclass
from functools import cache

import numpy as np

from captioning.embeddings.services import without_vectors
from captioning.ml.config import TrainingConfig
from captioning.models import TrainedModel
from captioning.training.selectors import require_training_images, training_captions
from datasets.models import Dataset, Split

_EFFICIENCY = 0.6  # of training, against a bare matrix product
_START_SECONDS = 20  # loading weights and encoding captions


@dataclass(frozen=True)
class Estimate:
    seconds: float
    images: int
    captions: int
    steps: int
    like: TrainedModel | None  # the earlier run whose speed it uses; without one, this CPU's
    warning: str


def estimate_run(dataset: Dataset, config: TrainingConfig) -> Estimate:
    rows = training_captions(dataset)
    images = require_training_images(dataset)
    share = 1 if dataset.images.filter(split=Split.VAL, caption_count__gt=0).exists() else 0.9
    share = min(share, (config.image_limits[0] or images) / images)
    images = round(images * share)
    captions = round(rows.count() * share)
    length = np.mean([len(text.split()) + 1 for text in rows.values_list("text", flat=True)[:500]])
    work = config.operations(images=images, captions=captions, words=round(length * captions)) * config.epochs
    unencoded = without_vectors(dataset, config.encoder).filter(caption_count__gt=0).count()
    work += min(unencoded, 1.2 * images) * config.encoder_operations

    earlier = TrainedModel.objects.filter(ready=True, report__has_key="operations").defer("knowledge")
    kind = type(config), config.values().get("decoder")
    like = next(
        (model for model in earlier[:50] if (type(model.config), model.values.get("decoder")) == kind), None
    )
    if like:
        speed = like.report["operations"] * len(like.history["epochs"]) / like.training_seconds
    else:
        speed = _cpu_speed() * _EFFICIENCY
    seconds = _START_SECONDS + work / speed
    return Estimate(seconds, images, captions, config.steps(captions), like, config.warning(captions))


@cache
def _cpu_speed(size: int = 768) -> float:
    matrix = np.ones((size, size), dtype=np.float32)
    times = []
    for _ in range(4):
        start = time.perf_counter()
        np.matmul(matrix, matrix)
        times.append(time.perf_counter() - start)
    return 2 * size**3 / min(times)
