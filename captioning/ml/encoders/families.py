"""The kinds of vision-language model that can be run in two halves. Imports no torch.

The vision half turns a square picture into a fixed number of tokens. The language half then reads those once
for many texts, which is what checking and tuning need. Any other chat model can only write.
"""

from typing import NamedTuple


class Family(NamedTuple):
    has_grid_positions: bool = False  # An image token's position is its row and its column.
    attends_both_ways: bool = False  # An image token also sees the later ones.


SMOLVLM_TYPES = ("idefics3", "smolvlm")
# By the `model_type` of a model's config. A test compares each with the whole model.
FAMILIES = {
    "idefics3": Family(),
    "smolvlm": Family(),
    "qwen2_vl": Family(has_grid_positions=True),
    "qwen2_5_vl": Family(has_grid_positions=True),
    "qwen3_vl": Family(has_grid_positions=True),
    "gemma3": Family(attends_both_ways=True),
    "llava_onevision": Family(),
    "internvl": Family(),
}
FAMILY_NAMES = "SmolVLM, Idefics3, Qwen-VL, Gemma 3, LLaVA-OneVision or InternVL"


def is_named_smolvlm(name: str) -> bool:
    """Go by a model's name alone, for a process that cannot read its config."""
    return "smolvlm" in name.lower()
