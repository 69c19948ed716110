"""The classes that capsules learn: the dataset's labels, or else its commonest caption words."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from captioning.ml.data import TrainingData
from moco_common.english import FUNCTION_WORDS
from moco_common.errors import MocoError

MAX_WORDS = 32
# Chinese and Japanese go by character.
_WORD = re.compile(r"[^\W\d\u3040-\u30ff\u3400-\u9fff]{2,}|[\u3400-\u9fff]")


@dataclass(frozen=True)
class Classes:
    names: list[str]
    source: str
    training: np.ndarray  # for each image, 1 for each class that it shows
    validation: np.ndarray


def choose_classes(data: TrainingData, most: int) -> Classes:
    """Labels are taken when at least half the training images, and a validation image, have one."""
    sets = data.training, data.validation
    labels = [[set(data.labels.get(sha256, ())) for sha256 in each.hashes] for each in sets]
    by_label = _classes("labels", *labels, most=most)
    if _is_usable(by_label) and by_label.training.any(axis=1).mean() >= 0.5:
        return by_label
    words = [
        [set(_WORD.findall(" ".join(texts).casefold())) - FUNCTION_WORDS for texts in each.captions]
        for each in sets
    ]
    by_word = _classes("caption words", *words, most=min(most, MAX_WORDS), most_share=0.6)
    if not _is_usable(by_word):
        raise MocoError(
            "Capsules learn classes, and these images share neither labels nor caption words that tell them "
            "apart. Add labels or captions, or set capsules and finetune to false."
        )
    return by_word


def _classes(
    source: str, training: list[set[str]], validation: list[set[str]], *, most: int, most_share: float = 1
) -> Classes:
    counts = Counter(name for names in training for name in names)
    telling = [name for name in sorted(counts) if counts[name] <= most_share * len(training)]
    names = sorted(sorted(telling, key=lambda name: -counts[name])[:most])
    rows = [
        np.array([[name in own for name in names] for own in each], np.float32)
        for each in (training, validation)
    ]
    return Classes(names, source, *rows)


def _is_usable(classes: Classes) -> bool:
    return len(classes.names) > 1 and bool(classes.validation.any())
