import hashlib

import numpy as np
import pytest
import torch

from captioning.embeddings.services import encode_texts
from captioning.ml.caption_trainer import CaptionTrainer
from captioning.ml.data import Examples, TrainingData
from captioning.ml.registry import make_config
from captioning.ml.training.trainer import Callback

SUBJECTS = ["a red truck", "two boats", "the old tower", "some green trees"]
ENDINGS = ["by the road", "in the rain", "at night", "on a hill", "near a wall"]


@pytest.fixture
def data():
    """Features that give away each image's subject."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(len(SUBJECTS), 64))
    rows = range(28)
    examples = Examples(
        [hashlib.sha256(bytes([row])).hexdigest() for row in rows],
        np.array([centres[row % 4] + 0.1 * random.normal(size=64) for row in rows], dtype=np.float16),
        [[f"{SUBJECTS[row % 4]} {ENDINGS[(row + turn) % 5]}" for turn in range(2)] for row in rows],
    )
    return TrainingData(examples.take(range(24)), examples.take(range(24, 28)), encode_texts)


@pytest.fixture
def make_trainer(data, tiny_encoders, tmp_path):
    def make(method="mae-gso", *, data=data, callback=None, checkpoint="run", **changes):
        tiny = {
            "width": 32,
            "layers": 1,
            "epochs": 2,
            "batch_size": 12,
            "max_tokens": 12,
            "precision": "float32",
        }
        config = make_config(method, "quick", tiny | changes)
        return CaptionTrainer(
            config, data, torch.device("cpu"), tmp_path / checkpoint, callback or Callback()
        )

    return make
