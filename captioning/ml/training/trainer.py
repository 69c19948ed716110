"""The training loop of every method and stage. A run is a function of its data and settings alone."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from captioning.ml.devices import autocast, fast_dtype, is_out_of_memory, training_attention
from captioning.ml.schedule import Schedule
from captioning.ml.training.checkpoints import read_tensors, write_tensors
from moco_common.errors import MocoError

CHECKPOINT_SECONDS = 300
CURVE_POINTS = 200
MOMENTUM = 0.9
_SORTED_BATCHES = 8  # Samples are sorted by length within this many batches, so that batches stay mixed.


class Sample(Protocol):
    """One item of a batch: an image with its targets."""

    @property
    def length(self) -> int:
        """Samples of like length are batched together."""

    @property
    def captions(self) -> int:
        """How much of the batch size it takes."""

    @property
    def targets(self) -> int:
        """The number of target tokens, which sets its share of a batch's loss."""


class TrainableModule(nn.Module):
    """The base class of every module that `Trainer` can train."""

    def __init__(self, precision: str, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.dtype = fast_dtype(device) if precision == "mixed" else torch.float32

    def loss(self, samples: Sequence[Any]) -> tuple[Tensor, Tensor]:
        """Return the loss to minimise on a batch, and the part of it that the curves show."""
        raise NotImplementedError

    def autocast(self) -> torch.autocast:
        return autocast(self.device, self.dtype)

    def weights(self) -> dict[str, Tensor]:
        """Return the trained tensors. Frozen pretrained weights are loaded by name instead."""
        return {name: value.detach() for name, value in self.named_parameters() if value.requires_grad}

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        if unmatched := self.weights().keys() ^ weights.keys():
            raise ValueError(f"the weights do not fit the settings ({min(unmatched)})")
        self.load_state_dict(weights, strict=False)


@dataclass
class History:
    """Where a run stands. It is saved with each checkpoint."""

    stage: str = ""  # names a network that is trained before the captioner
    step: int = 0
    steps: int = 0
    pieces: int = 1  # A batch is split in this many, to fit in memory.
    seconds: float = 0.0
    best_epoch: int = 0
    losses: list[list[float]] = field(default_factory=list)  # epochs done, mean loss since the last point
    epochs: list[dict[str, Any]] = field(default_factory=list)  # epoch, loss, and what `evaluate` gives


class Callback:
    """Receives a run's progress. To stop the run, raise from `on_step`."""

    def on_step(self, history: History) -> None: ...

    def should_pause(self) -> bool:
        """If this says yes, the trainer writes a checkpoint and calls `on_pause`, which may raise."""
        return False

    def on_pause(self) -> None: ...

    def reading(self, done: int, images: int) -> None: ...

    def note(self, message: str) -> None: ...


@dataclass(frozen=True)
class Run:
    device: torch.device
    checkpoint: Path
    callback: Callback


Result = TypeVar("Result")
Trained = TypeVar("Trained", bound=TrainableModule)


class Trainer(Generic[Trained]):
    """Trains a module on samples, with checkpoints, validation and early stopping."""

    monitor: str  # the key of `evaluate` that picks the best epoch

    def __init__(
        self,
        network: Trained,
        samples: Sequence[Sample],
        validation_samples: Sequence[Sample],
        schedule: Schedule,
        run: Run,
    ) -> None:
        self.network = network
        self.samples = samples
        self.schedule = schedule
        self.checkpoint = run.checkpoint
        self.callback = run.callback
        self.validation_samples = sorted(validation_samples, key=lambda sample: sample.length)
        captions = sum(sample.captions for sample in samples)
        self.batch_samples = max(1, round(schedule.batch_size * len(samples) / captions))
        self.epoch_steps = math.ceil(len(samples) / self.batch_samples)
        self.history = History(steps=self.epoch_steps * schedule.epochs)
        self.best: dict[str, Tensor] = {}
        self.learning = [weight for weight in network.parameters() if weight.requires_grad]
        self.optimizer = _optimizer(self.learning, schedule)
        self.scaler = torch.GradScaler(run.device.type, enabled=network.dtype == torch.float16)

    def evaluate(self) -> dict[str, Any]:
        """Return validation metrics as JSON values, including the one that `monitor` names."""
        raise NotImplementedError

    def run(self) -> Trained:
        """Train, from the checkpoint if there is one, and return the network at its best epoch."""
        if self.checkpoint.exists():
            self._resume()
        if warning := self.schedule.warmup_warning(self.history.steps):
            self.callback.note(warning)
        while self.history.step < self.history.steps and not self._stalled():
            self._epoch()
        if self.history.step < self.history.steps:
            self.callback.note(f"Stopped early: no gain on validation for {self.schedule.patience} epochs.")
        self.network.load_weights(self.best)
        return self.network.eval()

    def _epoch(self) -> None:
        history = self.history
        epoch, done = divmod(history.step, self.epoch_steps)
        saved_at = ticked_at = time.monotonic()
        recent = []
        for batch in self._batches(epoch)[done:]:
            recent.append(self._within_memory(partial(self.step, batch), len(batch)))
            history.step += 1
            epoch_ended = history.step % self.epoch_steps == 0
            if epoch_ended or len(recent) >= max(history.steps // CURVE_POINTS, 1):
                history.losses.append(
                    [round(history.step / self.epoch_steps, 4), round(float(np.mean(recent)), 4)]
                )
                recent = []
            if epoch_ended:
                self._within_memory(partial(self._validate, epoch + 1), self.batch_samples)
            now = time.monotonic()
            history.seconds += now - ticked_at
            ticked_at = now
            if epoch_ended or now - saved_at > CHECKPOINT_SECONDS:
                self._save()
                saved_at = time.monotonic()
            if self.callback.should_pause():
                self._save()
                self.callback.on_pause()
            self.callback.on_step(history)  # After saving, since a cancel would lose the whole epoch.

    def _batches(self, epoch: int) -> list[list[Sample]]:
        random = np.random.default_rng([self.schedule.seed, epoch])
        shuffled = [self.samples[row] for row in random.permutation(len(self.samples))]
        batches = [
            batch
            for pool in _chunks(shuffled, self.batch_samples * _SORTED_BATCHES)
            for batch in _chunks(sorted(pool, key=lambda sample: sample.length), self.batch_samples)
        ]
        return [batches[row] for row in random.permutation(len(batches))]

    def _within_memory(self, work: Callable[[], Result], batch_size: int) -> Result:
        """Call `work`, with batches in ever more pieces for as long as it runs out of memory."""
        while True:
            try:
                return work()
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            # Outside the handler, whose traceback holds on to the failed step's tensors.
            if self.history.pieces >= batch_size:
                raise MocoError("One image alone does not fit in memory. Choose a smaller preset or decoder.")
            self._forget_failed_step()
            self.history.pieces *= 2
            self.callback.note(f"Out of memory. Each batch now runs in {self.history.pieces} parts.")

    def _forget_failed_step(self) -> None:
        """Drop an optimizer's half-made state, and the scaler's note that it has already unscaled."""
        self.optimizer.zero_grad()
        if self.history.step == 0:  # Its state is made in the first step.
            self.optimizer.state.clear()
        scaler = self.scaler
        self.scaler = torch.GradScaler(self.network.device.type, enabled=scaler.is_enabled())
        self.scaler.load_state_dict(scaler.state_dict())
        torch.cuda.empty_cache()

    def step(self, batch: list[Sample]) -> float:
        """One update. Returns the loss that the curves show."""
        step = self.history.step
        steps = self.history.steps
        # Seeding each step makes a resumed run equal to an unbroken one, with no generator to save.
        torch.manual_seed(int(np.random.SeedSequence([self.schedule.seed, step]).generate_state(1)[0]))
        self.network.train()
        self.optimizer.zero_grad()
        targets = sum(sample.targets for sample in batch)
        shown = 0.0
        for piece in _chunks(batch, math.ceil(len(batch) / self.history.pieces)):
            with training_attention(self.network.device):
                loss, shown_part = self.network.loss(piece)
            self._require_finite(loss.item())
            share = sum(sample.targets for sample in piece) / targets
            self.scaler.scale(loss * share).backward()
            shown += shown_part.item() * share
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.learning, 1.0, foreach=self.network.device.type != "mps")
        for group in self.optimizer.param_groups:
            group["lr"] = self.schedule.rate(step, steps)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return shown

    def _require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise MocoError(
                f"The loss became {loss} at step {self.history.step + 1:,}. "
                f"Lower {self.schedule.rate_setting} (now {self.schedule.learning_rate:g}), "
                "or set precision to float32."
            )

    def validation_batches(self) -> list[list[Any]]:
        return _chunks(self.validation_samples, math.ceil(self.batch_samples / self.history.pieces))

    @torch.no_grad()
    def _validate(self, epoch: int) -> None:
        self.network.eval()
        batches = self.validation_batches()
        losses = [self.network.loss(batch)[1].item() for batch in batches]
        targets = [sum(sample.targets for sample in batch) for batch in batches]
        loss = float(np.average(losses, weights=targets))
        self._require_finite(loss)
        epochs = self.history.epochs
        epochs.append({"epoch": epoch, "loss": loss, **self.evaluate()})
        best = max(epochs, key=lambda record: (record[self.monitor], -record["loss"]))
        self.history.best_epoch = best["epoch"]
        if self.history.best_epoch == epoch:
            self.best = {name: value.to("cpu", copy=True) for name, value in self.network.weights().items()}
        self.callback.note(
            f"Epoch {epoch}: validation loss {loss:.3f}, {self.monitor} {epochs[-1][self.monitor]:.3f}"
        )

    def _stalled(self) -> bool:
        """A score on a few images is noisy, so a falling loss also counts as a gain."""
        epochs = self.history.epochs
        if not (epochs and self.schedule.patience):
            return False
        lowest = min(epochs, key=lambda record: record["loss"])
        last_gain = max(self.history.best_epoch, lowest["epoch"])
        return len(epochs) - last_gain >= self.schedule.patience

    def _save(self) -> None:
        state = self.optimizer.state_dict()["state"]
        moments = {
            f"{number}/{name}": value for number, saved in state.items() for name, value in saved.items()
        }
        groups = {"weights": self.network.weights(), "best": self.best, "optimizer": moments}
        write_tensors(
            self.checkpoint, groups, {"history": asdict(self.history), "scaler": self.scaler.state_dict()}
        )

    def _resume(self) -> None:
        groups, saved = read_tensors(self.checkpoint)
        self.history = History(**saved["history"])
        self.best = groups["best"]
        self.network.load_weights(groups["weights"])
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in groups["optimizer"].items():
            number, _, name = key.partition("/")
            state.setdefault(int(number), {})[name] = value
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state})
        if saved["scaler"]:
            self.scaler.load_state_dict(saved["scaler"])
        self.callback.note(f"Resumed at step {self.history.step:,} of {self.history.steps:,}.")


def _optimizer(weights: list[nn.Parameter], schedule: Schedule) -> torch.optim.Optimizer:
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=MOMENTUM)
    if schedule.optimizer == "rmsprop":
        return torch.optim.RMSprop(groups, alpha=MOMENTUM)
    return torch.optim.AdamW(groups, fused=True)


def _chunks(samples: Sequence[Sample], size: int) -> list[list[Sample]]:
    return [list(samples[start : start + size]) for start in range(0, len(samples), size)]
