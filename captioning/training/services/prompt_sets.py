"""Reading and changing prompt sets: two that every dataset has, and its own."""

from collections.abc import Iterable

from captioning.ml.config import TrainingConfig
from captioning.ml.methods.prefix.config import DRAWN_PROMPTS, SHIPPED_PROMPTS, MaeConfig
from captioning.ml.methods.prefix.prompts import shipped_prompts
from captioning.models import PromptSet
from datasets.models import Dataset
from moco_common.errors import MocoError

MAX_PROMPTS = 2000
BUILT_IN = (DRAWN_PROMPTS, SHIPPED_PROMPTS)


def prompt_set_names(dataset: Dataset) -> list[str]:
    return [*BUILT_IN, *dataset.prompt_sets.values_list("name", flat=True)]


def prompts_for(dataset: Dataset, config: TrainingConfig) -> list[str]:
    """Return a run's prompts. There are none if its method needs none, or if it draws its own."""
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


def save_prompt_set(*, dataset: Dataset, name: str, lines: Iterable[str]) -> PromptSet:
    """Store the different, non-empty `lines` under `name`, replacing the dataset's set of that name."""
    if name in BUILT_IN:
        raise MocoError("A built-in set has this name. Choose another.")
    prompts = list(dict.fromkeys(filter(None, (" ".join(line.split()) for line in lines))))
    if not 2 <= len(prompts) <= MAX_PROMPTS:
        raise MocoError(f"A set takes from 2 to {MAX_PROMPTS:,} different prompts, not {len(prompts):,}.")
    return dataset.prompt_sets.update_or_create(name=name, defaults={"prompts": prompts})[0]


def delete_prompt_set(*, dataset: Dataset, name: str) -> None:
    """Delete a set. The models that were trained with it keep their own copy."""
    dataset.prompt_sets.filter(name=name).delete()
