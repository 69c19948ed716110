"""Gathers an image's candidate captions from every source, and measures the features that rank them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from captioning.metrics import ReferenceIndex, tokenize
from captioning.ml.data import Examples
from captioning.ml.encoders.vectors import TextEncoding, l2_normalize
from captioning.ml.retrieval.gallery import Gallery, Neighbours
from moco_common.english import FUNCTION_WORDS

# The image-text model takes a tenth of a second for a sentence, so only each source's best few reach it.
SHORTLIST = 4
MIN_POOL = 6
REWORDING = 0.93  # the cosine above which two sentences say the same
FIT_WEIGHT = 0.5  # of the cosine in the fitted space, beside an agreement that is 1 at best


class Source(StrEnum):
    NEIGHBOURS = "neighbours"
    VLM = "vlm"  # a vision-language model: tuned, untuned, or behind the endpoint
    TRAINED = "trained"  # any other trained model
    LABELS = "labels"


FEATURES = (
    "neighbours agree, borrowed",  # the CIDEr that it would score against the neighbours' captions
    "neighbours agree, generated",  # apart, since a borrowed caption is among those captions itself
    "samples agree",  # the same, against the vision-language model's other samples
    "pretrained fit",  # the cosine with the image in the image-text model's space
    "fitted fit",  # the same, in the space that is fitted to the dataset
    "closeness, borrowed",  # the cosine of the image's nearest neighbour
    *(f"from {source}" for source in Source if source != Source.NEIGHBOURS),
)

Generated = Mapping[Source, Sequence[str]]


@dataclass(frozen=True)
class Pool:
    """One image's shortlist."""

    texts: list[str]
    sources: list[Source]
    features: np.ndarray  # (text, feature)
    vectors: np.ndarray  # (text, width), from the sentence encoder
    neighbours: Neighbours


def has_loop(text: str) -> bool:
    """Say whether a generated sentence repeats itself, as small models do."""
    words = tokenize(text)
    runs = [tuple(words[at : at + 4]) for at in range(len(words) - 3)]
    stutters = any(words[at] == words[at + 1] == words[at + 2] for at in range(len(words) - 2))
    return stutters or len(runs) - len(set(runs)) > 1


class PoolBuilder:
    """`encode` is the sentence encoder, and `encode_joint` the image-text model's, if there is one."""

    def __init__(
        self,
        gallery: Gallery | None,
        encode: TextEncoding,
        encode_joint: TextEncoding | None,
        is_clean: Callable[[str], bool] = lambda text: True,
    ) -> None:
        self.gallery, self.encode, self.encode_joint, self.is_clean = gallery, encode, encode_joint, is_clean
        # With no captions to count words in, only words such as "the" are taken to be common.
        self.references = gallery.references if gallery else ReferenceIndex([[" ".join(FUNCTION_WORDS)]] * 2)

    def pools(
        self, images: Examples, joint: np.ndarray | None, generated: Sequence[Generated]
    ) -> Iterator[Pool]:
        """Yield each image's pool. `joint` (image, width) is the images in the image-text model's space."""
        gallery, nobody = self.gallery, Neighbours(np.zeros(0, int), np.zeros(0))
        neighbours = list(gallery.neighbours(images)) if gallery else [nobody] * len(images)
        weighted = [gallery.weighted_captions(near) if gallery else ([], near.weights) for near in neighbours]
        offers = [self._offers(*pair) for pair in zip(neighbours, generated, strict=True)]
        everything = [
            *(texts for texts, _ in weighted),
            *(texts for own in generated for texts in own.values()),
        ]
        number = {
            text: n for n, text in enumerate(dict.fromkeys(each for texts in everything for each in texts))
        }
        terms = self.references.cider_terms(list(number) or ["none"])
        offered = list(dict.fromkeys(text for offer in offers for text in offer))
        vector_of = dict(zip(offered, l2_normalize(self.encode(offered)), strict=True)) if offered else {}
        mapped = gallery.text_space(images) if gallery else None

        def agreement(texts: Sequence[str], references: Sequence[str], weights: np.ndarray) -> np.ndarray:
            ours, theirs = (
                np.array([number[text] for text in each], dtype=int) for each in (texts, references)
            )
            return terms.weighted_cider(ours, theirs, weights) if references else np.zeros(len(texts))

        for row, (offer, near) in enumerate(zip(offers, neighbours, strict=True)):
            texts, sources = list(offer), np.array(list(offer.values()))
            if not texts:
                yield Pool([], [], np.zeros((0, len(FEATURES))), np.zeros((0, 0)), near)
                continue
            vectors, is_borrowed = np.array([vector_of[text] for text in texts]), sources == Source.NEIGHBOURS
            by_neighbours = agreement(texts, *weighted[row])
            samples = generated[row].get(Source.VLM, ())
            by_samples = agreement(texts, samples, np.ones(len(samples)))
            for place, text in enumerate(texts):
                if text in samples:
                    by_samples[place] -= agreement([text], [text], np.ones(1))[0]
            by_samples /= max(len(samples) - 1, 1)
            fitted = np.zeros(len(texts))
            if gallery and mapped is not None:
                fitted = gallery.space.texts(vectors) @ mapped[row]
            merit = (
                _scaled(by_neighbours, sources)
                + FIT_WEIGHT * fitted
                + ~is_borrowed * _scaled(by_samples, sources)
            )
            kept = _shortlist(merit, sources, vectors)
            pretrained = np.zeros(len(texts))
            if self.encode_joint and joint is not None:
                pretrained[kept] = self.encode_joint([texts[place] for place in kept]) @ joint[row]
            columns = [
                by_neighbours * is_borrowed,
                by_neighbours * ~is_borrowed,
                by_samples,
                pretrained,
                fitted,
                near.closeness * is_borrowed,
                *(sources == source for source in Source if source != Source.NEIGHBOURS),
            ]
            texts = [texts[place] for place in kept]
            yield Pool(
                texts, [offer[text] for text in texts], np.column_stack(columns)[kept], vectors[kept], near
            )

    def _offers(self, near: Neighbours, generated: Generated) -> dict[str, Source]:
        borrowed = self.gallery.weighted_captions(near.top())[0] if self.gallery else []
        offers = dict.fromkeys(borrowed, Source.NEIGHBOURS)
        offers |= {text: source for source, texts in generated.items() for text in texts}
        # In a language that the spelling check does not know, every sentence has a "typo".
        return {text: source for text, source in offers.items() if self.is_clean(text)} or offers


def _scaled(values: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Divide each value by the largest from its source."""
    return values / np.where(sources[:, None] == sources, values, 0).max(axis=1).clip(1e-9)


def _shortlist(merit: np.ndarray, sources: np.ndarray, vectors: np.ndarray) -> list[int]:
    """Return the places of each source's best candidates, without rewordings of a better one."""
    names = np.unique(sources)
    kept: list[int] = []
    for source in names:
        own: list[int] = []
        for place in np.argsort(-merit, kind="stable"):
            if sources[place] == source and (vectors[own] @ vectors[place]).max(initial=0) < REWORDING:
                own.append(int(place))
                if len(own) == (SHORTLIST if len(names) > 1 else MIN_POOL):
                    break
        kept += own
    return kept
