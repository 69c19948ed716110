"""ImageNet's classes, with the WordNet names and definitions that timm ships."""

from collections import Counter
from functools import cache
from typing import NamedTuple


class Synset(NamedTuple):
    label: str
    synonyms: list[str]
    definition: str


@cache
def synsets(classes: int = 1000) -> list[Synset]:
    """In a classifier's order. Empty if no part of ImageNet has that many classes."""
    from timm.data import ImageNetInfo, infer_imagenet_subset

    subset = infer_imagenet_subset({"num_classes": classes})
    if subset is None:
        return []
    info = ImageNetInfo(subset)
    uses = Counter[str]()
    found = []
    for number in range(classes):
        names = info.index_to_description(number)
        definition = info.index_to_description(number, detailed=True).removeprefix(f"{names}: ")
        first, *_ = synonyms = names.split(", ")
        uses[first.casefold()] += 1  # A crane is a bird, and a crane (2) lifts loads.
        label = first if uses[first.casefold()] == 1 else f"{first} ({uses[first.casefold()]})"
        found.append(Synset(label, synonyms, definition))
    return found


def class_names(classes: int) -> list[str]:
    return [synset.label for synset in synsets(classes)]
