"""Trains a captioner, and picks its best epoch by CIDEr on the validation images."""

import math
from pathlib import Path
from typing import Any

import torch

from captioning.metrics import ReferenceIndex, score_captions
from captioning.ml.config import TrainingConfig
from captioning.ml.data import TrainingData
from captioning.ml.methods.base import CaptionModel
from captioning.ml.registry import METHODS
from captioning.ml.training.trainer import Callback, Run, Trainer
from moco_common.errors import MocoError

SAMPLES = 4


class CaptionTrainer(Trainer[CaptionModel]):
    monitor = "CIDEr"

    def __init__(
        self,
        config: TrainingConfig,
        data: TrainingData,
        device: torch.device,
        checkpoint: Path,
        callback: Callback,
    ) -> None:
        run = Run(device, checkpoint, callback)
        torch.manual_seed(config.seed)
        network, samples = METHODS[config.method].model_class.build(config, data, run)
        super().__init__(network, samples, network.samples(data.validation), config.schedule(), run)
        self.validation = data.validation
        self.references = ReferenceIndex(data.validation.captions)

    def evaluate(self) -> dict[str, Any]:
        parts = [self.validation]
        if self.history.pieces > 1:  # Memory is short.
            size = math.ceil(self.batch_samples / self.history.pieces)
            rows = range(len(self.validation))
            parts = [self.validation.take(rows[start : start + size]) for start in rows[::size]]
        written = [candidates[0].text for part in parts for candidates in self.network.generate(part)]
        scores = score_captions(written, self.validation.captions, index=self.references).scores
        return {"CIDEr": scores["CIDEr"], "Bleu_4": scores["Bleu_4"], "samples": written[:SAMPLES]}

    def best_so_far(self) -> CaptionModel:
        """Return the model at the checkpoint's best epoch, without training further."""
        if self.checkpoint.exists():
            self._resume()
        if not self.best:
            raise MocoError("This run has no checkpoint of a whole epoch on this machine. Train it again.")
        self.network.load_weights(self.best)
        return self.network.eval()
