"""Trains a captioner, and picks its best epoch by CIDEr on the validation images."""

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
        self.validation, self.references = data.validation, ReferenceIndex(data.validation.captions)

    def evaluate(self) -> dict[str, Any]:
        written = [candidates[0].text for candidates in self.network.generate(self.validation)]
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
