"""Gathers an image's candidate captions from every source, and measures the features that rank them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from captioning.metrics import ReferenceIndex
from captioning.ml.data import Check, Examples
from captioning.ml.encoders.vectors import TextEncoding, l2_normalize
from captioning.ml.sentences import without_ending
from captioning.retrieval.gallery import Gallery, Neighbours
from moco_common.english import FUNCTION_WORDS

# Judging a sentence takes a CPU a tenth of a second, so only each source's best few get that far.
SHORTLIST = 6
LONE_SHORTLIST = 8  # when no other source has a candidate
REWORDING = 0.97  # the cosine above which two sentences say the same
FIT_WEIGHT = 0.5  # of the cosine in the fitted space, beside an agreement that is 1 at best
NO_NEIGHBOURS = Neighbours(np.zeros(0, int), np.zeros(0))


class Source(StrEnum):
    NEIGHBOURS = "neighbours"
    VLM = "vlm"  # an untuned vision-language model, here or behind the endpoint
    TUNED = "tuned"  # one that has learned the team's style
    TRAINED = "trained"  # any other trained model
    LABELS = "labels"


SEEING = (Source.TUNED, Source.VLM)  # These are slow, and write several samples.
Written = Mapping[Source, Sequence[str]]  # all that each model wrote for an image, with repeats
Rule = Callable[[str], str | None]  # gives a sentence as the team would have it, or None to strike it out


class Offer(NamedTuple):
    text: str
    source: Source
    original: str  # as its source had it, before any rule or cut


@dataclass
class Pool:
    """One image's shortlist. Each array has a value or a row for each offer."""

    neighbours: Neighbours
    offers: list[Offer] = field(default_factory=list)
    vectors: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # from the sentence encoder
    # The CIDEr that it would score against the neighbours' captions, and against the model's other samples.
    neighbours_agree: np.ndarray = field(default_factory=lambda: np.zeros(0))
    samples_agree: np.ndarray = field(default_factory=lambda: np.zeros(0))
    # Its cosine with the image in the space that is fitted to the dataset, and in the image-text model's.
    fitted_fit: np.ndarray = field(default_factory=lambda: np.zeros(0))
    pretrained_fit: np.ndarray | None = None
    checks: list[Check] | None = None

    @property
    def texts(self) -> list[str]:
        return [offer.text for offer in self.offers]

    def is_from(self, source: Source) -> np.ndarray:
        return np.array([offer.source == source for offer in self.offers], dtype=bool)

    def take(self, places: Sequence[int]) -> "Pool":
        """Return the pool of some offers, before the image-text model or the checker has seen them."""
        rows = list(places)
        return Pool(
            self.neighbours,
            [self.offers[row] for row in rows],
            self.vectors[rows],
            self.neighbours_agree[rows],
            self.samples_agree[rows],
            self.fitted_fit[rows],
        )


def main_samples(written: Written) -> Sequence[str]:
    """Return the samples of the vision-language model that writes most like the team."""
    return written.get(Source.TUNED) or written.get(Source.VLM, ())


class PoolBuilder:
    """`encode` is the sentence encoder, and `is_clean` says whether a sentence is free of typos."""

    def __init__(
        self, gallery: Gallery | None, encode: TextEncoding, is_clean: Callable[[str], bool]
    ) -> None:
        self.gallery = gallery
        self.encode = encode
        self.is_clean = is_clean
        # With no captions to count words in, only words such as "the" are taken to be common.
        self.references = gallery.references if gallery else ReferenceIndex([[" ".join(FUNCTION_WORDS)]] * 2)

    def pools(self, images: Examples, written: Sequence[Written], rules: Sequence[Rule]) -> list[Pool]:
        """Return each image's shortlist, from its neighbours' captions and what the models wrote for it."""
        # Gather every sentence that the rules allow.
        neighbours = list(self.gallery.neighbours(images)) if self.gallery else [NO_NEIGHBOURS] * len(images)
        pools = [
            Pool(near, self._offers(near, own, rule))
            for near, own, rule in zip(neighbours, written, rules, strict=True)
        ]

        # Fill in the pools' measures that are cheap.
        self._measure_agreement(pools, written)
        self._measure_fit_to_image(pools, images)

        # Keep each source's best few.
        return [pool.take(_shortlist(pool)) for pool in pools]

    def _offers(self, near: Neighbours, written: Written, rule: Rule) -> list[Offer]:
        borrowed = self.gallery.weighted_captions(near.top())[0] if self.gallery else []
        offers: dict[str, Offer] = {}  # A text that two sources give counts as the later one's.
        for source, originals in {Source.NEIGHBOURS: borrowed, **written}.items():
            for original in dict.fromkeys(originals):
                # The team wrote the template, so its rules are already in it.
                text = original if source == Source.LABELS else rule(original)
                if text:
                    offers[text] = Offer(text, source, original)
        # A model's mistakes gather at the end of its sentences.
        for offer in list(offers.values()):
            shortened = without_ending(offer.text) if offer.source in SEEING else None
            if shortened and rule(shortened):
                offers.setdefault(shortened, offer._replace(text=shortened))
        clean = [offer for offer in offers.values() if self.is_clean(offer.text)]
        # In a language that the spelling check does not know, every sentence has a "typo".
        return clean or list(offers.values())

    def _measure_agreement(self, pools: Sequence[Pool], written: Sequence[Written]) -> None:
        nearby = [self._weighted_captions(pool.neighbours) for pool in pools]
        samples = [main_samples(own) for own in written]
        groups = [*(pool.texts for pool in pools), *(texts for texts, _ in nearby), *samples]
        agreement = _Agreement(self.references, [text for group in groups for text in group])
        for pool, (captions, weights), own in zip(pools, nearby, samples, strict=True):
            pool.neighbours_agree = agreement.weighted(pool.texts, captions, weights)
            pool.samples_agree = agreement.with_other_samples(pool.offers, own)

    def _weighted_captions(self, near: Neighbours) -> tuple[list[str], np.ndarray]:
        return self.gallery.weighted_captions(near) if self.gallery else ([], np.zeros(0))

    def _measure_fit_to_image(self, pools: Sequence[Pool], images: Examples) -> None:
        texts = list(dict.fromkeys(text for pool in pools for text in pool.texts))
        if not texts:
            return
        vector_of = dict(zip(texts, l2_normalize(self.encode(texts)), strict=True))
        mapped_images = self.gallery.text_space(images) if self.gallery else np.zeros((len(pools), 0))
        for pool, image in zip(pools, mapped_images, strict=True):
            if not pool.offers:
                continue
            pool.vectors = np.array([vector_of[text] for text in pool.texts])
            pool.fitted_fit = np.zeros(len(pool.offers))
            if self.gallery:
                pool.fitted_fit = self.gallery.space.texts(pool.vectors) @ image


class _Agreement:
    """CIDEr between any of some texts, each of which is tokenised only once."""

    def __init__(self, references: ReferenceIndex, texts: Sequence[str]) -> None:
        self._rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        self._terms = references.cider_terms(list(self._rows) or ["none"])

    def weighted(self, texts: Sequence[str], references: Sequence[str], weights: np.ndarray) -> np.ndarray:
        if not texts or not references:
            return np.zeros(len(texts))
        text_rows = np.array([self._rows[text] for text in texts])
        reference_rows = np.array([self._rows[text] for text in references])
        return self._terms.weighted_cider(text_rows, reference_rows, weights)

    def with_other_samples(self, offers: Sequence[Offer], samples: Sequence[str]) -> np.ndarray:
        """Return each offer's mean CIDEr against the samples, leaving out the one that it was made from."""
        totals = self.weighted([offer.text for offer in offers], samples, np.ones(len(samples)))
        for place, offer in enumerate(offers):
            if offer.source in SEEING and offer.original in samples:
                totals[place] -= self.weighted([offer.text], [offer.original], np.ones(1))[0]
        return totals / max(len(samples) - 1, 1)


def _shortlist(pool: Pool) -> list[int]:
    """Return the places of each source's best offers, without rewordings, and of their shorter forms."""
    sources = sorted({offer.source for offer in pool.offers})
    size = SHORTLIST if len(sources) > 1 else LONE_SHORTLIST
    place_of = {text: place for place, text in enumerate(pool.texts)}
    kept: list[int] = []
    for source in sources:
        chosen: list[int] = []
        for place in _by_merit(pool, source):
            likeness = (pool.vectors[chosen] @ pool.vectors[place]).max(initial=0)
            if likeness < REWORDING and len(chosen) < size:
                chosen.append(place)
        kept += chosen
        if source in SEEING:
            starts = (without_ending(pool.offers[place].text) for place in chosen)
            kept += [place_of[start] for start in starts if start in place_of]
    return list(dict.fromkeys(kept))


def _by_merit(pool: Pool, source: Source) -> list[int]:
    """Return the places of one source's offers, with the most promising first."""
    places = np.flatnonzero(pool.is_from(source))
    merit = _share_of_best(pool.neighbours_agree[places]) + FIT_WEIGHT * pool.fitted_fit[places]
    if source != Source.NEIGHBOURS:
        merit += _share_of_best(pool.samples_agree[places])
    return places[np.argsort(-merit, kind="stable")].tolist()


def _share_of_best(values: np.ndarray) -> np.ndarray:
    return values / max(values.max(), 1e-9)
