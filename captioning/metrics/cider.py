"""CIDEr-D as a product of sparse vectors, which makes a weighted sum over many references cheap."""

from collections.abc import Sequence

import numpy as np

_LENGTH_SIGMA = 6.0


def length_penalty(lengths: np.ndarray, others: np.ndarray) -> np.ndarray:
    # The reference measures length in bigrams, which differs only for empty captions, and those score 0.
    return np.exp(-((lengths - others) ** 2) / (2 * _LENGTH_SIGMA**2))


class CiderTerms:
    """Made by `ReferenceIndex.cider_terms`. Captions are named by their place in the list given to it."""

    def __init__(self, lengths: np.ndarray, columns: Sequence[tuple[np.ndarray, ...]]) -> None:
        caption, term, as_candidate, as_reference = map(np.concatenate, zip(*columns, strict=True))
        order = np.argsort(caption, kind="stable")
        distinct, self._term = np.unique(term[order], return_inverse=True)
        self._as_candidate = as_candidate[order]
        self._as_reference = as_reference[order]
        self._sizes = np.bincount(caption, minlength=len(lengths))
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._lengths = lengths
        self._slot = np.full(len(distinct), -1)

    def weighted_cider(
        self, candidates: np.ndarray, references: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """For each candidate, the sum of its CIDEr-D against each reference times that reference's weight."""
        candidate, ours = self._entries(candidates)
        reference, theirs = self._entries(references)
        # Only the candidates' terms can score, so the references are summed for those alone, by length.
        terms, our_slot = np.unique(self._term[ours], return_inverse=True)
        self._slot[terms] = np.arange(len(terms))
        their_slot = self._slot[self._term[theirs]]
        self._slot[terms] = -1
        shared = their_slot >= 0
        reference = reference[shared]
        theirs = theirs[shared]
        their_slot = their_slot[shared]
        their_lengths, their_length = np.unique(self._lengths[references], return_inverse=True)
        our_lengths, our_length = np.unique(self._lengths[candidates], return_inverse=True)
        sums = np.bincount(
            their_slot * len(their_lengths) + their_length[reference],
            weights[reference] * self._as_reference[theirs],
            len(terms) * len(their_lengths),
        ).reshape(len(terms), len(their_lengths))
        worth = sums @ length_penalty(their_lengths[:, None], our_lengths)
        scores = worth[our_slot, our_length[candidate]] * self._as_candidate[ours]
        return np.bincount(candidate, scores, len(candidates))

    def _entries(self, captions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For every term of these captions: which of them has it, and where it is stored."""
        sizes = self._sizes[captions]
        owner = np.repeat(np.arange(len(captions)), sizes)
        return owner, np.arange(len(owner)) + (self._starts[captions] - np.cumsum(sizes) + sizes)[owner]
