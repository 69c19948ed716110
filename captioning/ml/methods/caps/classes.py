"""The classes that capsules learn: the dataset's labels, or else the caption words that its images show."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.linear_model import RidgeCV

from captioning.ml.data import TrainingData
from captioning.ml.encoders.vectors import Standardizer
from moco_common.english import FUNCTION_WORDS
from moco_common.errors import MocoError

MAX_WORDS = 32
CONSIDERED_WORDS = 128
# Words about the picture or about where things are, which the stop words do not cover.
_FILLERS = frozenset(
    """aerial background image foreground large located lot lots middle near photo picture piece scene shown
    shows small view""".split()  # noqa: SIM905
)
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
    labels = [[set(data.labels.get(sha256, ())) for sha256 in examples.hashes] for examples in sets]
    by_label = _classes("labels", *labels, most=most)
    if _is_usable(by_label) and by_label.training.any(axis=1).mean() >= 0.5:
        return by_label
    fillers = FUNCTION_WORDS | _FILLERS | (ENGLISH_STOP_WORDS - {"fire", "mill"})
    words = [
        [set(_WORD.findall(" ".join(texts).casefold())) - fillers for texts in examples.captions]
        for examples in sets
    ]
    by_word = _classes("caption words", *words, most=CONSIDERED_WORDS, most_share=0.6)
    by_word = _most_visible(by_word, data.training.features, min(most, MAX_WORDS))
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
        np.array([[name in own for name in names] for own in examples], np.float32)
        for examples in (training, validation)
    ]
    return Classes(names, source, *rows)


def _most_visible(classes: Classes, features: np.ndarray, count: int) -> Classes:
    """Keep the words that image features predict best. In any language, filler words are not among them."""
    if len(classes.names) <= count:
        return classes
    present = classes.training
    ridge = RidgeCV([1.0], store_cv_results=True).fit(Standardizer.fit(features)(features), present)
    explained = present.var(axis=0) - ridge.cv_results_[..., 0].mean(axis=0)  # by leave-one-out error
    kept = np.sort(np.argsort(-explained)[:count])
    names = [classes.names[column] for column in kept]
    return Classes(names, classes.source, present[:, kept], classes.validation[:, kept])


def _is_usable(classes: Classes) -> bool:
    return len(classes.names) > 1 and bool(classes.validation.any())
