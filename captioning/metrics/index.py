"""References prepared once, so that any number of candidate sets can be scored against them."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from captioning.metrics.cider import CiderTerms, length_penalty
from captioning.metrics.rouge import rouge_l
from captioning.metrics.tokenizer import tokenizer_for
from moco_common.errors import MocoError

ORDERS = 4


class _Counts(NamedTuple):
    """How often each n-gram of one order stands in each sentence, sorted by sentence and n-gram."""

    sentence: np.ndarray
    gram: np.ndarray
    frequency: np.ndarray


class _Table(NamedTuple):
    """Sorted keys with a value each."""

    keys: np.ndarray
    values: np.ndarray

    def get(self, keys: np.ndarray, default: int = 0) -> np.ndarray:
        if not len(self.keys):
            return np.full(len(keys), default)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.values[places], default)


class ReferenceIndex:
    """The n-grams and document frequencies of a set of images, each with at least one reference caption."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        if not references:
            raise MocoError("There are no images with reference captions to score against.")
        for number, captions in enumerate(references, start=1):
            if isinstance(captions, str) or not captions:
                raise MocoError(f"Image {number} needs a list of at least one reference caption.")
        self._tokenize = tokenizer_for(chain.from_iterable(references))
        self._tokens = [[self._tokenize(caption) for caption in captions] for captions in references]
        self._sizes = np.array([len(captions) for captions in references])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._words: dict[str, int] = {}
        self._grams: list[np.ndarray] = []
        self._lengths, counts = self._count(list(chain.from_iterable(self._tokens)), learn=True)

        image_of = np.repeat(np.arange(len(self)), self._sizes)
        self._frequencies = [_Table(_pair(grams.sentence, grams.gram), grams.frequency) for grams in counts]
        self._image_counts = []
        for grams in counts:
            in_image = _distinct(_pair(image_of[grams.sentence], grams.gram))
            self._image_counts.append(np.bincount(in_image & 0xFFFFFFFF, minlength=1))
        self._norms = [self._norm(order, grams, len(image_of)) for order, grams in enumerate(counts)]

    def __len__(self) -> int:
        return len(self._tokens)

    def statistics(self, candidates: Sequence[str]) -> dict[str, np.ndarray]:
        """One row an image for `Bleu`, `ROUGE_L` and `CIDEr`. Rows add up to a corpus's statistics."""
        if len(candidates) != len(self):
            raise MocoError(f"There are {len(candidates):,} captions for {len(self):,} images.")
        tokens = [self._tokenize(caption) for caption in candidates]
        lengths, counts = self._count(tokens)
        image_of = np.repeat(np.arange(len(self)), self._sizes)
        matches = np.zeros((len(self), ORDERS))
        similarity = np.zeros(len(image_of))
        for order, (image, gram, frequency) in enumerate(counts):
            # Set each n-gram of a candidate beside each reference of its image.
            repeats = self._sizes[image]
            firsts = np.cumsum(repeats) - repeats
            row = np.repeat(np.arange(len(gram)), repeats)
            reference = self._starts[image][row] + np.arange(len(row)) - firsts[row]
            in_reference = self._frequencies[order].get(_pair(reference, gram[row]))
            clipped = np.minimum(frequency[row], in_reference)
            matches[:, order] = np.bincount(image, np.maximum.reduceat(clipped, firsts), len(self))
            overlap = clipped * in_reference * self._idf(order, gram)[row] ** 2
            norms = self._norm(order, counts[order], len(self))[image_of] * self._norms[order]
            similarity += np.bincount(reference, overlap, len(image_of)) / norms
        similarity *= length_penalty(lengths[image_of], self._lengths)
        cider = np.add.reduceat(similarity, self._starts) / self._sizes * (10 / ORDERS)

        # BLEU takes the reference closest in length, and the shorter of two that are equally close.
        by_closeness = _pair(np.abs(self._lengths - lengths[image_of]), self._lengths)
        closest = np.minimum.reduceat(by_closeness, self._starts) & 0xFFFFFFFF
        guesses = np.maximum(lengths[:, None] - np.arange(ORDERS), 0)
        rouge = [rouge_l(*pair) for pair in zip(tokens, self._tokens, strict=True)]
        ones = np.ones(len(self))
        return {
            "Bleu": np.column_stack([matches, guesses, lengths, closest]),
            "ROUGE_L": np.column_stack([rouge, ones]),
            "CIDEr": np.column_stack([cider, ones]),
        }

    def cider_matrix(self, captions: Sequence[str]) -> np.ndarray:
        """CIDEr-D of each caption (row) against each (column), with this index's document frequencies.

        It ranks a few hundred captions by consensus: the matrix times their weights.
        """
        lengths, counts = self._count([self._tokenize(caption) for caption in captions])
        similarity = np.zeros((len(captions), len(captions)))
        for order, counted in enumerate(counts):
            grams, column = np.unique(counted.gram, return_inverse=True)
            frequency = np.zeros((len(captions), len(grams)))
            frequency[counted.sentence, column] = counted.frequency
            weighted = frequency * self._idf(order, grams) ** 2
            norms = self._norm(order, counted, len(captions))
            # min(a, b) is the number of levels that both reach, which makes clipping a matrix product.
            for level in range(1, counted.frequency.max(initial=0) + 1):
                used = (frequency >= level).any(axis=0)
                reached = frequency[:, used] >= level
                similarity += reached @ (reached * weighted[:, used]).T / np.outer(norms, norms)
        return similarity * length_penalty(lengths[:, None], lengths) * (10 / ORDERS)

    def cider_terms(self, captions: Sequence[str]) -> CiderTerms:
        """The captions as sparse vectors, for weighing many sets of them against each other."""
        lengths, counts = self._count([self._tokenize(caption) for caption in captions])
        columns = []
        for order, (sentence, gram, frequency) in enumerate(counts):
            scale = 1 / self._norm(order, counts[order], len(captions))[sentence]
            weight = scale * frequency * self._idf(order, gram) ** 2 * (10 / ORDERS)
            for level in range(frequency.max(initial=1)):  # as in cider_matrix
                kept = frequency > level
                term = _pair(gram[kept], np.full(kept.sum(), level * ORDERS + order))
                columns.append((sentence[kept], term, scale[kept], weight[kept]))
        return CiderTerms(lengths, columns)

    def _count(self, sentences: list[list[str]], *, learn: bool = False) -> tuple[np.ndarray, list[_Counts]]:
        """Sentence lengths, and n-gram counts for each order. Unknown n-grams get passing numbers."""
        # pycocoevalcap's n-gram scorers split a token again at a no-break space.
        sentences = [" ".join(tokens).split() for tokens in sentences]
        lengths = np.array([len(words) for words in sentences], dtype=np.int64)
        known = self._words
        new: dict[str, int] = {}
        word = np.array(
            [
                known[text] if text in known else new.setdefault(text, len(known) + len(new))
                for text in chain.from_iterable(sentences)
            ],
            dtype=np.int64,
        )
        if learn:
            self._words = new
        sentence = np.repeat(np.arange(len(sentences)), lengths)
        ends = np.cumsum(lengths)[sentence]
        start = np.arange(len(word))
        gram = word
        counts = []
        for order in range(ORDERS):
            if order:
                fits = start + order < ends[start]
                start = start[fits]
                keys, gram = np.unique(_pair(gram[fits], word[start + order]), return_inverse=True)
                if learn:
                    self._grams.append(keys)
                else:
                    learned = self._grams[order - 1]
                    numbers = _Table(learned, np.arange(len(learned))).get(keys, default=-1)
                    gram = np.where(numbers < 0, len(learned) + np.arange(len(keys)), numbers)[gram]
            pairs, frequency = np.unique(_pair(sentence[start], gram), return_counts=True)
            counts.append(_Counts(pairs >> 32, pairs & 0xFFFFFFFF, frequency))
        return lengths, counts

    def _idf(self, order: int, grams: np.ndarray) -> np.ndarray:
        known = self._image_counts[order]
        images = np.where(grams < len(known), known.take(grams, mode="clip"), 1)
        return np.log(len(self)) - np.log(np.maximum(images, 1))

    def _norm(self, order: int, counts: _Counts, sentences: int) -> np.ndarray:
        weights = counts.frequency * self._idf(order, counts.gram)
        norms = np.sqrt(np.bincount(counts.sentence, weights**2, sentences))
        return np.where(norms > 0, norms, 1.0)


def _pair(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Two numbers as one that sorts by the first, then the second."""
    return (high << 32) | low


def _distinct(values: np.ndarray) -> np.ndarray:
    values = np.sort(values)  # Much faster than the hash table behind a plain np.unique.
    return values[np.diff(values, prepend=-1) != 0]
