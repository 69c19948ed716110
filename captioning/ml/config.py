"""Every setting of a training run, with its limits. The form, `--set` and model files all read these."""

import math
from collections.abc import Mapping
from dataclasses import Field, asdict, dataclass, field, fields
from difflib import get_close_matches
from typing import Any, Self

from captioning.ml.encoders.names import TRAINING_ENCODER
from captioning.ml.schedule import Schedule
from moco_common.errors import MocoError

_TRUTH = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def setting(default: Any, group: str, label: str, hint: str = "", **limits: Any) -> Any:
    """A dataclass field. `limits` are `least` and `most`, or `choices`."""
    return field(default=default, metadata={"group": group, "label": label, "hint": hint, **limits})


@dataclass(frozen=True)
class TrainingConfig:
    """What the training loop needs. A family of methods subclasses it."""

    method: str
    encoder: str = setting(
        TRAINING_ENCODER,
        "Encoder",
        "Image encoder",
        "A DINOv2, SigLIP or CLIP model or folder, or clip:ARCHITECTURE:WEIGHTS, or clip:local-dir:FOLDER.",
    )
    epochs: int = setting(12, "Schedule", "Epochs", least=1, most=10_000)
    batch_size: int = setting(80, "Schedule", "Batch size", "In captions.", least=1, most=100_000)
    learning_rate: float = setting(1.5e-3, "Schedule", "Learning rate", least=1e-9, most=1)
    warmup_steps: int = setting(
        -1, "Schedule", "Warm-up steps", "-1 takes a twentieth of the run.", least=-1, most=10**7
    )
    weight_decay: float = setting(0.1, "Schedule", "Weight decay", least=0, most=1)
    patience: int = setting(
        6,
        "Schedule",
        "Patience",
        "Stop after this many epochs with no gain. 0 never stops.",
        least=0,
        most=10_000,
    )
    precision: str = setting(
        "mixed",
        "Schedule",
        "Precision",
        "Mixed uses 16 bits where the hardware can.",
        choices=("mixed", "float32"),
    )
    seed: int = setting(0, "Schedule", "Seed", least=0, most=2**31 - 1)
    beams: int = setting(5, "Decoding", "Beams", "1 is greedy.", least=1, most=20)
    max_tokens: int = setting(67, "Decoding", "Longest caption", "In tokens.", least=2, most=256)

    @classmethod
    def settings(cls) -> dict[str, Field]:
        return {spec.name: spec for spec in fields(cls) if spec.metadata}

    @classmethod
    def parse(cls, method: str, values: Mapping[str, Any]) -> Self:
        """Build from typed text or JSON values, refusing what is unknown or out of range."""
        known = cls.settings()
        for name in values.keys() - known.keys():
            close = get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"Its settings are: {', '.join(known)}."
            raise MocoError(f"{method} has no setting {name!r}. {hint}")
        config = cls(method, **{name: _checked(known[name], value) for name, value in values.items()})
        config.check()
        return config

    def values(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "method"}

    def check(self) -> None:
        """Refuse settings that do not go together."""

    @property
    def is_oracle(self) -> bool:
        """Whether the model reads an image's own references as it captions it."""
        return False

    @property
    def image_limits(self) -> tuple[int | None, int | None]:
        """The most training images and validation images that a run takes. None means all."""
        return None, None

    @property
    def encoder_operations(self) -> float:
        """Roughly how many floating-point operations encoding one image takes."""
        return 12e9  # DINOv2-small; CLIP's RN50x4 takes about three times as many

    def decoding(self) -> dict[str, Any]:
        return {"beams": self.beams, "max_tokens": self.max_tokens}

    def operations(self, *, images: int, captions: int, words: int) -> float:
        """Roughly how many floating-point operations one epoch takes."""
        raise NotImplementedError

    def steps(self, captions: int) -> int:
        """Roughly how many updates a whole run makes from its captions."""
        return math.ceil(captions / self.batch_size) * self.epochs

    def warning(self, captions: int) -> str:
        """Why these settings would train badly on this many captions, if they would."""
        return self.schedule().warmup_warning(self.steps(captions))

    def schedule(self) -> Schedule:
        return Schedule(
            self.epochs,
            self.batch_size,
            self.learning_rate,
            self.seed,
            self.patience,
            self.weight_decay,
            self.warmup_steps,
        )


def _checked(spec: Field, given: Any) -> Any:
    kind: Any = type(spec.default)
    limits = spec.metadata
    text = str(given).strip()
    try:
        value = _TRUTH[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise MocoError(f"{spec.name} must be {wanted}, not {text!r}.") from None
    if "least" in limits and not limits["least"] <= value <= limits["most"]:
        raise MocoError(f"{spec.name} must be from {limits['least']:,} to {limits['most']:,}, not {text}.")
    if "choices" in limits and value not in limits["choices"]:
        raise MocoError(f"{spec.name} must be one of {', '.join(limits['choices'])}, not {text!r}.")
    if not text or not text.isprintable():
        raise MocoError(f"{spec.name} must be a name on one line, not {text!r}.")
    return value


METADATA_KEY = "moco"
