"""Training a classifier before the decoder, on the shared loop and with a checkpoint of its own."""

import tempfile
from collections.abc import Hashable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from captioning.ml.data import Examples, TrainingData
from captioning.ml.encoders.image import square
from captioning.ml.methods.caps.classes import Classes
from captioning.ml.methods.caps.classifiers import Classifier, ImageSample
from captioning.ml.schedule import Schedule
from captioning.ml.training.trainer import Run, Trainer
from moco_common.caches import bounded_cache

REMEMBERED = 6  # capsules and a fine-tuned CNN, for each of a study's three seeds

# A study's rows differ in the decoder, and would each train the same capsules.
_finished = bounded_cache(REMEMBERED, holds_models=False)  # The best weights are kept on the CPU.


class _ClassifierTrainer(Trainer[Classifier]):
    monitor = "accuracy"

    def evaluate(self) -> dict[str, Any]:
        """The share of images whose best class is one of their own."""
        right: list[float] = []
        for samples in self.validation_batches():
            colours, present = self.network.batch(samples)
            best_class = self.network.scores(colours).argmax(dim=1, keepdim=True)
            right += present.gather(1, best_class)[:, 0].tolist()
        return {"accuracy": float(np.mean(right))}

    def run_or_recall(self, key: Hashable) -> None:
        if key in _finished and not self.checkpoint.exists():
            self.history, self.best = _finished[key]
            self._save()
        self.run()
        self.callback.on_step(self.history)
        _finished[key] = self.history, self.best


def train_classifier(
    network: Classifier, kind: str, schedule: Schedule, data: TrainingData, classes: Classes, run: Run
) -> None:
    """`kind` names the network's architecture and starting weights."""
    samples = [
        [
            ImageSample(pixels, present)
            for pixels, present in zip(_squares(examples, network.side, run), rows, strict=True)
            if present.any()
        ]
        for examples, rows in ((data.training, classes.training), (data.validation, classes.validation))
    ]
    checkpoint = Path(f"{run.checkpoint}.{network.stage}")
    loop = _ClassifierTrainer(network, samples[0], samples[1], schedule, replace(run, checkpoint=checkpoint))
    loop.history.stage = network.stage
    run.callback.note(f"Training the {network.stage} on {len(classes.names)} classes, from {classes.source}.")
    images = (*data.training.hashes, "", *data.validation.hashes)
    shown = classes.training.tobytes(), classes.validation.tobytes()
    loop.run_or_recall((kind, network.dtype, network.device, schedule, images, shown))


def _squares(examples: Examples, side: int, run: Run) -> Iterator[np.ndarray]:
    """They wait in a file, since at the paper's size 100,000 take 27 GB."""
    run.checkpoint.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=run.checkpoint.parent) as file:
        for done, load in enumerate(examples.pictures):
            run.callback.reading(done, len(examples))
            file.write(square(load(), side).tobytes())
        file.flush()
        return iter(np.memmap(file, np.uint8, "r", shape=(len(examples), side, side, 3)))
