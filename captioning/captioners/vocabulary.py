"""Words that an image's captions are likely to use, so that the grey text knows more than a few sentences."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from captioning.captioners.word_kinds import is_whole_word
from captioning.ml.data import Check
from captioning.retrieval.candidates import Rule

MAX_WORDS = 150


def likely_words(checks: Iterable[Check], rule: Rule) -> dict[str, float]:
    """Weigh the words that the checker would have written in the place of those that it read."""
    weights: dict[str, float] = defaultdict(float)
    for check in checks:
        for word in check.words:
            for rank, other in enumerate(word.alternatives):
                weights[other] += 1 / (rank + 2)
    by_weight = sorted(weights, key=lambda word: -weights[word])
    allowed = (word for word in by_weight if is_whole_word(word) and rule(word) == word)
    kept = list(islice(allowed, MAX_WORDS))
    total = sum(weights[word] for word in kept)
    return {word: weights[word] / total for word in kept}
