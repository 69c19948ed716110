"""The training loop that every method shares. A run is a function of its data and settings alone."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from captioning.metrics import ReferenceIndex, score_captions
from captioning.ml.checkpoints import read_tensors, write_tensors
from captioning.ml.config import TrainingConfig
from captioning.ml.devices import is_out_of_memory, training_attention
from captioning.ml.examples import TrainingData
from captioning.ml.methods import METHODS
from captioning.ml.network import Lesson, Network
from worker.errors import MocoError

CHECKPOINT_SECONDS = 300
CURVE_POINTS = 200
SAMPLES = 4
_SORTED_BATCHES = 8  # Lessons are sorted by length within this many batches, so that batches stay mixed.


@dataclass
class History:
    """Where a run stands. It is saved with each checkpoint."""

    step: int = 0
    steps: int = 0
    pieces: int = 1  # A batch is split in this many, to fit in memory.
    seconds: float = 0.0
    best_epoch: int = 0
    losses: list[list[float]] = field(default_factory=list)  # epochs done, mean loss since the last point
    epochs: list[dict[str, Any]] = field(default_factory=list)  # epoch, loss, CIDEr, Bleu_4, samples


class Observer:
    """Hears how a run goes. To stop the run, raise from `stepped`."""

    def stepped(self, history: History) -> None: ...

    def note(self, message: str) -> None: ...


class Trainer:
    def __init__(
        self,
        config: TrainingConfig,
        data: TrainingData,
        device: torch.device,
        checkpoint: Path,
        observer: Observer,
    ) -> None:
        self.config, self.data, self.checkpoint, self.observer = config, data, checkpoint, observer
        torch.manual_seed(config.seed)
        self.network, self.lessons = METHODS[config.method].network.begin(config, data, device)
        self.validation_lessons = sorted(self.network.lessons(data.validation), key=lambda each: each.length)
        self.references = ReferenceIndex(data.validation.captions)
        captions = sum(lesson.captions for lesson in self.lessons)
        self.batch_lessons = max(1, round(config.batch_size * len(self.lessons) / captions))
        self.epoch_steps = math.ceil(len(self.lessons) / self.batch_lessons)
        self.history = History(steps=self.epoch_steps * config.epochs)
        self.best: dict[str, Tensor] = {}
        self.learning = [each for each in self.network.parameters() if each.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [each for each in self.learning if each.ndim > 1]},
            {"params": [each for each in self.learning if each.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=config.weight_decay, fused=True)
        self.scaler = torch.GradScaler(device.type, enabled=self.network.dtype == torch.float16)

    def best_so_far(self) -> Network:
        """The network at the best epoch in the checkpoint, with no more training."""
        if self.checkpoint.exists():
            self._resume()
        if not self.best:
            raise MocoError("This run has no checkpoint of a whole epoch on this machine. Train it again.")
        self.network.load_weights(self.best)
        return self.network.eval()

    def run(self) -> Network:
        """Train, from the checkpoint if there is one, and return the network at its best epoch."""
        if self.checkpoint.exists():
            self._resume()
        if warning := self.config.warmup_warning(self.history.steps):
            self.observer.note(warning)
        while self.history.step < self.history.steps and not self._stalled():
            self._epoch()
        if self.history.step < self.history.steps:
            self.observer.note(f"Stopped early: no gain on validation for {self.config.patience} epochs.")
        self.network.load_weights(self.best)
        return self.network.eval()

    def _epoch(self) -> None:
        history = self.history
        epoch, done = divmod(history.step, self.epoch_steps)
        saved_at = ticked_at = time.monotonic()
        recent = []
        for batch in self._batches(epoch)[done:]:
            recent.append(self._step_within_memory(batch))
            history.step += 1
            epoch_ended = history.step % self.epoch_steps == 0
            if epoch_ended or len(recent) >= max(history.steps // CURVE_POINTS, 1):
                history.losses.append(
                    [round(history.step / self.epoch_steps, 4), round(float(np.mean(recent)), 4)]
                )
                recent = []
            if epoch_ended:
                self._validate(epoch + 1)
            now = time.monotonic()
            history.seconds, ticked_at = history.seconds + now - ticked_at, now
            self.observer.stepped(history)
            if epoch_ended or now - saved_at > CHECKPOINT_SECONDS:
                self._save()
                saved_at = time.monotonic()

    def _batches(self, epoch: int) -> list[list[Lesson]]:
        random = np.random.default_rng([self.config.seed, epoch])
        shuffled = [self.lessons[row] for row in random.permutation(len(self.lessons))]
        batches = [
            batch
            for pool in _chunks(shuffled, self.batch_lessons * _SORTED_BATCHES)
            for batch in _chunks(sorted(pool, key=lambda lesson: lesson.length), self.batch_lessons)
        ]
        return [batches[row] for row in random.permutation(len(batches))]

    def _step_within_memory(self, batch: list[Lesson]) -> float:
        while True:
            try:
                return self.step(batch)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            # Outside the handler, whose traceback holds on to the failed step's tensors.
            if self.history.pieces >= len(batch):
                raise MocoError("One image alone does not fit in memory. Choose a smaller preset or decoder.")
            torch.cuda.empty_cache()
            self.history.pieces *= 2
            self.observer.note(f"Out of memory. Each batch now runs in {self.history.pieces} parts.")

    def step(self, batch: list[Lesson]) -> float:
        """One update. Returns the batch's cross-entropy."""
        step, steps = self.history.step, self.history.steps
        # Seeding each step makes a resumed run equal to an unbroken one, with no generator to save.
        torch.manual_seed(int(np.random.SeedSequence([self.config.seed, step]).generate_state(1)[0]))
        self.network.train()
        self.optimizer.zero_grad()
        targets, shown = sum(lesson.targets for lesson in batch), 0.0
        for piece in _chunks(batch, math.ceil(len(batch) / self.history.pieces)):
            with training_attention(self.network.device):
                loss, cross_entropy = self.network.loss(piece)
            self._require_finite(loss.item())
            share = sum(lesson.targets for lesson in piece) / targets
            self.scaler.scale(loss * share).backward()
            shown += cross_entropy.item() * share
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.learning, 1.0, foreach=self.network.device.type != "mps")
        warmup = self.config.warmup(steps)
        rate = (step + 1) / warmup if step < warmup else (steps - step) / (steps - warmup)
        for group in self.optimizer.param_groups:
            group["lr"] = self.config.learning_rate * rate
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return shown

    def _require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise MocoError(
                f"The loss became {loss} at step {self.history.step + 1:,}. Lower learning_rate "
                f"(now {self.config.learning_rate:g}), or set precision to float32."
            )

    @torch.no_grad()
    def _validate(self, epoch: int) -> None:
        self.network.eval()
        batches = _chunks(self.validation_lessons, math.ceil(self.batch_lessons / self.history.pieces))
        losses = [self.network.loss(batch)[1].item() for batch in batches]
        loss = float(np.average(losses, weights=[sum(each.targets for each in batch) for batch in batches]))
        self._require_finite(loss)
        written = [candidates[0].text for candidates in self.network.write(self.data.validation)]
        scores = score_captions(written, self.data.validation.captions, index=self.references).scores
        epochs = self.history.epochs
        epochs.append(
            {
                "epoch": epoch,
                "loss": loss,
                "CIDEr": scores["CIDEr"],
                "Bleu_4": scores["Bleu_4"],
                "samples": written[:SAMPLES],
            }
        )
        self.history.best_epoch = max(epochs, key=lambda each: (each["CIDEr"], -each["loss"]))["epoch"]
        if self.history.best_epoch == epoch:
            self.best = {name: value.to("cpu", copy=True) for name, value in self.network.weights().items()}
        self.observer.note(f"Epoch {epoch}: validation loss {loss:.3f}, CIDEr {scores['CIDEr']:.3f}")

    def _stalled(self) -> bool:
        """CIDEr on a few images is noisy, so a falling loss also counts as a gain."""
        epochs = self.history.epochs
        if not (epochs and self.config.patience):
            return False
        last_gain = max(self.history.best_epoch, min(epochs, key=lambda each: each["loss"])["epoch"])
        return len(epochs) - last_gain >= self.config.patience

    def _save(self) -> None:
        state = self.optimizer.state_dict()["state"]
        moments = {
            f"{number}/{name}": value for number, each in state.items() for name, value in each.items()
        }
        groups = {"weights": self.network.weights(), "best": self.best, "optimizer": moments}
        write_tensors(
            self.checkpoint, groups, {"history": asdict(self.history), "scaler": self.scaler.state_dict()}
        )

    def _resume(self) -> None:
        groups, saved = read_tensors(self.checkpoint)
        self.history, self.best = History(**saved["history"]), groups["best"]
        self.network.load_weights(groups["weights"])
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in groups["optimizer"].items():
            number, _, name = key.partition("/")
            state.setdefault(int(number), {})[name] = value
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state})
        if saved["scaler"]:
            self.scaler.load_state_dict(saved["scaler"])
        self.observer.note(f"Resumed at step {self.history.step:,} of {self.history.steps:,}.")


def _chunks(lessons: Sequence[Lesson], size: int) -> list[list[Lesson]]:
    return [list(lessons[start : start + size]) for start in range(0, len(lessons), size)]
