"""The settings of `caps`. Imports no torch."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from captioning.ml.config import TrainingConfig, setting
from captioning.ml.encoders.names import TIMM_PREFIX
from captioning.ml.schedule import Schedule
from moco_common.errors import MocoError

PRIMARY_WIDTH = 8
CLASS_WIDTH = 16
MIN_STEPS = 200  # With fewer, the GRU writes strings of common words.
RESNETS = ("timm:resnet18.a1_in1k", "timm:resnet50.a1_in1k")
PAPER_CNNS = ("timm:inception_v3.tv_in1k", "timm:vgg16.tv_in1k")


class Layer(NamedTuple):
    channels: int
    kernel: int
    stride: int


class CapsuleShape(NamedTuple):
    side: int
    layers: tuple[Layer, ...]  # of one colour's branch; the last gives its primary capsules
    rebuilt_side: int
    # Not in the paper: batch normalisation, and one vote matrix for all places of a primary capsule.
    # They let it learn from a few thousand images in minutes.
    for_few_images: bool

    def sides(self) -> list[int]:
        sides = [self.side]
        for layer in self.layers:
            sides.append((sides[-1] - layer.kernel) // layer.stride + 1)
        return sides[1:]

    @property
    def capsules_a_place(self) -> int:
        return 3 * self.layers[-1].channels // PRIMARY_WIDTH

    @property
    def primary_capsules(self) -> int:
        return self.sides()[-1] ** 2 * self.capsules_a_place

    @property
    def products(self) -> int:
        """The multiplications in one image's convolutions."""
        inputs = [1, *(layer.channels for layer in self.layers)]
        each_layer = zip(self.layers, self.sides(), inputs, strict=False)
        return 3 * sum(
            layer.channels * (layer.kernel * side) ** 2 * given for layer, side, given in each_layer
        )


SHAPES = {
    "small": CapsuleShape(
        79, (Layer(16, 5, 2), Layer(32, 3, 2), Layer(64, 3, 2), Layer(64, 4, 2)), 24, for_few_images=True
    ),
    "paper": CapsuleShape(
        299, (Layer(96, 15, 4), Layer(96, 5, 2), Layer(256, 9, 1), Layer(256, 9, 2)), 48, for_few_images=False
    ),
}


@dataclass(frozen=True)
class CapsConfig(TrainingConfig):
    encoder: str = setting(
        RESNETS[0], "CNN", "CNN", "timm:NAME, such as timm:vgg16.tv_in1k, or timm:local-dir:FOLDER."
    )
    finetune: bool = setting(False, "CNN", "Fine-tune the CNN", "On the classes, with table 1's settings.")
    finetune_epochs: int = setting(20, "CNN", "Fine-tuning epochs", least=1, most=10_000)
    capsules: bool = setting(True, "Capsules", "Use capsules")
    capsule_size: str = setting("small", "Capsules", "Size", choices=tuple(SHAPES))
    capsule_epochs: int = setting(30, "Capsules", "Epochs", least=1, most=10_000)
    capsule_batch_size: int = setting(32, "Capsules", "Batch size", "In images.", least=1, most=10_000)
    capsule_learning_rate: float = setting(4e-3, "Capsules", "Learning rate", least=1e-9, most=1)
    capsule_rate_drop: float = setting(
        0.0,
        "Capsules",
        "Rate drop",
        "A factor every 10 epochs. With 0 the rate falls in a line.",
        least=0,
        most=1,
    )
    classes: int = setting(128, "Capsules", "Most classes", "The commonest are kept.", least=2, most=1000)
    knowledge: bool = setting(
        True, "Decoder", "Use knowledge", "It also learns the entries for the CNN's five best labels."
    )
    width: int = setting(128, "Decoder", "GRU width", least=8, most=4096)
    layers: int = setting(3, "Decoder", "GRU layers", least=1, most=12)
    embedding: int = setting(64, "Decoder", "Word embedding", least=8, most=2048)
    dropout: float = setting(0.1, "Decoder", "Dropout", least=0, most=0.9)

    def check(self) -> None:
        if not self.encoder.startswith(TIMM_PREFIX):
            raise MocoError(f"caps needs a CNN from timm, such as {RESNETS[0]}, not {self.encoder!r}.")

    def warning(self, captions: int) -> str:
        steps = self.steps(captions)
        if steps >= MIN_STEPS:
            return super().warning(captions)
        return (
            f"{captions:,} captions give the GRU only {steps:,} steps, too few to learn sentences. "
            f"Raise epochs to {math.ceil(MIN_STEPS * self.epochs / steps)}."
        )

    def capsule_schedule(self) -> Schedule:
        return Schedule(
            self.capsule_epochs,
            self.capsule_batch_size,
            self.capsule_learning_rate,
            self.seed,
            drop=self.capsule_rate_drop,
            rate_setting="capsule_learning_rate",
        )

    def finetune_schedule(self, architecture: str) -> Schedule:
        """Table 1. A CNN that it does not list takes VGG16's column."""
        optimizer, batch, rate = ("rmsprop", 64, 1e-4) if "inception" in architecture else ("sgd", 32, 1e-3)
        return Schedule(self.finetune_epochs, batch, rate, self.seed, drop=0.1, optimizer=optimizer)

    def operations(self, *, images: int, captions: int, words: int) -> float:
        # Knowledge adds some 100 words an image. Routing takes as long as 50 million products.
        words += 100 * images * self.knowledge
        decoder = words * self.width * (6 * self.layers * self.width + 3000)
        capsules = self.capsules * self.capsule_epochs * (SHAPES[self.capsule_size].products + 5e7)
        cnn = self.finetune * self.finetune_epochs * 5e9
        return 6 * (decoder + images * (capsules + cnn) / self.epochs)
