"""Prompt sets by name: two that every dataset has, and its own."""

from captioning.ml.config import TrainingConfig
from captioning.ml.methods.prefix.config import DRAWN_PROMPTS, SHIPPED_PROMPTS, MaeConfig
from captioning.ml.methods.prefix.prompts import shipped_prompts
from datasets.models import Dataset
from moco_common.errors import MocoError

BUILT_IN = (DRAWN_PROMPTS, SHIPPED_PROMPTS)


def prompt_set_names(dataset: Dataset) -> list[str]:
    return [*BUILT_IN, *dataset.prompt_sets.values_list("name", flat=True)]


def prompts_for(dataset: Dataset, config: TrainingConfig) -> list[str]:
    """Empty when the method has no prompts, or the run is to draw its own."""
    if not isinstance(config, MaeConfig) or config.prompts == DRAWN_PROMPTS:
        return []
    if config.prompts == SHIPPED_PROMPTS:
        return shipped_prompts()
    if stored := dataset.prompt_sets.filter(name=config.prompts).first():
        if config.method == "mae-pca" and config.mapping and len(stored.prompts) <= config.components:
            raise MocoError(
                f"{config.components} components need more than {config.components} prompts, and "
                f"{stored.name} has {len(stored.prompts)}. Lower components, or add prompts."
            )
        return stored.prompts
    raise MocoError(
        f"There is no prompt set {config.prompts!r}. Choose from {', '.join(prompt_set_names(dataset))}."
    )
