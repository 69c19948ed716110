"""What n-gram scores hide: a model that says the same thing everywhere, or repeats its training data."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from captioning.metrics.tokenizer import tokenizer_for


def diversity(captions: Sequence[str]) -> dict[str, float]:
    """Shares of captions, words and word pairs that are distinct, with vocabulary size and mean length."""
    tokenize = tokenizer_for(captions)
    sentences = [tuple(tokenize(caption)) for caption in captions]
    words = [word for sentence in sentences for word in sentence]
    pairs = [pair for sentence in sentences for pair in pairwise(sentence)]
    return {
        "distinct_captions": len(set(sentences)) / max(len(sentences), 1),
        "distinct_1": len(set(words)) / max(len(words), 1),
        "distinct_2": len(set(pairs)) / max(len(pairs), 1),
        "vocabulary": len(set(words)),
        "mean_length": len(words) / max(len(sentences), 1),
    }


def share_copied(captions: Sequence[str], training_captions: Iterable[str]) -> float:
    """The share of captions that equal a training caption, case and punctuation aside."""
    tokenize = tokenizer_for(captions)
    seen = {tuple(tokenize(caption)) for caption in set(training_captions)} - {()}
    return sum(tuple(tokenize(caption)) in seen for caption in captions) / max(len(captions), 1)
