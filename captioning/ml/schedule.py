"""A run's length, batch size and learning rate. Imports no torch."""

import math
from dataclasses import dataclass

DROP_EPOCHS = 10


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int
    patience: int = 0
    weight_decay: float = 0.0
    warmup_steps: int = -1  # -1 takes a twentieth of the run
    drop: float = 0.0  # multiplies the rate every DROP_EPOCHS epochs; with 0 it rises, then falls in a line
    optimizer: str = "adam"  # or sgd, rmsprop
    rate_setting: str = "learning_rate"  # what an error tells people to lower

    def rate(self, step: int, steps: int) -> float:
        if self.drop:
            return self.learning_rate * self.drop ** (step * self.epochs // steps // DROP_EPOCHS)
        warmup = self.warmup(steps)
        share = (step + 1) / warmup if step < warmup else (steps - step) / (steps - warmup)
        return self.learning_rate * share

    def warmup(self, steps: int) -> int:
        return math.ceil(steps / 20) if self.warmup_steps < 0 else self.warmup_steps

    def warmup_warning(self, steps: int) -> str:
        if self.warmup(steps) <= steps:
            return ""
        return (
            f"The warm-up ({self.warmup_steps:,} steps) is longer than the run (about {steps:,} steps), so "
            "the learning rate never reaches its peak. Lower warmup_steps, or set it to -1."
        )
