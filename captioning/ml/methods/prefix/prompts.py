"""The sentences that span MAE's subspace."""

import random
from collections.abc import Iterable
from importlib.resources import files

PROMPT_COUNT = 100


def shipped_prompts() -> list[str]:
    """A model-written set on personnel, equipment and environment."""
    lines = files(__package__).joinpath("military_prompts.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def draw_prompts(captions: Iterable[str]) -> list[str]:
    """Up to 100 different captions, the same ones each time."""
    distinct = sorted({" ".join(caption.split()) for caption in captions})
    return random.Random(0).sample(distinct, min(PROMPT_COUNT, len(distinct)))
