"""Puts a paragraph together from the sentences that models wrote and that the checker passed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from captioning.ml.sentences import count_details, is_filler, split_sentences, without_ending
from captioning.retrieval.candidates import NO_NEIGHBOURS, Offer, Pool, Rule, Written
from captioning.retrieval.doubts import MARKED_BELOW
from datasets.core.suggestions import SuggestionDraft
from datasets.models.suggestions import PASSING_CONFIDENCE
from moco_common.english import content_words
from moco_common.languages import count_words

MAX_SENTENCES = 14  # that are checked for an image
MIN_SENTENCE_WORDS = 4
UNPROBED_PASSING_CONFIDENCE = 0.5  # Without a probe, few sentences get any higher.
MOST_DOUBTS = 2  # among the sentences that passed
MAX_UNCUT_WORDS = 16  # A model's mistakes gather at the end of a long sentence.
MIN_NEW_SHARE = 0.6  # of a sentence's content words, for it to add something to the paragraph
_PLACING_WORDS = frozenset(["foreground", "background", "ground", "covered", "setting", "image"])


class _Sentence(NamedTuple):
    text: str
    confidence: float
    has_passed: bool


def sentence_pool(written: Written, rule: Rule) -> Pool:
    """Return the different sentences of all that was written for an image, in their order."""
    offers: dict[str, Offer] = {}
    for source, texts in written.items():
        for original in (sentence for text in texts for sentence in split_sentences(text)):
            shorter = count_words(original) > MAX_UNCUT_WORDS and without_ending(original)
            text = rule(shorter or original)
            if text and count_words(text) >= MIN_SENTENCE_WORDS and not is_filler(text):
                offers.setdefault(text, Offer(text, source, original))
    kept = list(offers.values())[:MAX_SENTENCES]
    return Pool(NO_NEIGHBOURS, kept, neighbours_agree=np.zeros(len(kept)))


def paragraph_suggestions(
    pool: Pool, confidences: np.ndarray, model: str, max_words: int
) -> list[SuggestionDraft]:
    """Return the paragraph of the sentences that passed, and then a fuller one that also has the others."""
    is_probed = any(check.is_probed for check in pool.checks or ())
    has_passed = confidences >= (PASSING_CONFIDENCE if is_probed else UNPROBED_PASSING_CONFIDENCE)
    sentences = list(map(_Sentence, pool.texts, confidences.tolist(), has_passed.tolist()))
    passed = _without_repeats([sentence for sentence in sentences if sentence.has_passed], max_words)
    others = sorted(
        (sentence for sentence in sentences if not sentence.has_passed),
        key=lambda sentence: -sentence.confidence,
    )
    chosen = _without_repeats([*passed, *others], max_words)
    fuller = [sentence for sentence in sentences if sentence in chosen]
    suggestions = [_suggestion(passed, model, prefill=True)] if passed else []
    if fuller != passed:
        suggestions.append(_suggestion(fuller, model, prefill=False))
    return suggestions


def _without_repeats(sentences: Sequence[_Sentence], max_words: int) -> list[_Sentence]:
    kept: list[_Sentence] = []
    said: set[str] = set()
    words = 0
    for sentence in sentences:
        own = {word.removesuffix("s") for word in content_words(sentence.text) - _PLACING_WORDS}
        is_new = len(own - said) >= max(1, MIN_NEW_SHARE * len(own)) and count_details(sentence.text) > 0
        if is_new and words + count_words(sentence.text) <= max_words:
            kept.append(sentence)
            said |= own
            words += count_words(sentence.text)
    return kept


def _suggestion(sentences: Sequence[_Sentence], model: str, *, prefill: bool) -> SuggestionDraft:
    """Its confidence is the chance that all of it is true. Its least sure sentences are its doubts."""
    least_sure = sorted(sentences, key=lambda sentence: sentence.confidence)[:MOST_DOUBTS]
    text = ""
    doubts = []
    for sentence in sentences:
        before = len(text)
        if text and text[-1] not in "。！？":
            text += " "
        start = len(text)
        text += sentence.text
        if not sentence.has_passed or (sentence in least_sure and sentence.confidence < MARKED_BELOW):
            doubts.append(
                {"start": start, "end": len(text), "alternatives": [], "clause": [before, len(text)]}
            )
    confidence = float(np.prod([sentence.confidence for sentence in sentences]).clip(1e-6, 1 - 1e-6))
    log_odds = float(np.log(confidence / (1 - confidence)))
    return SuggestionDraft(
        text, model, confidence, automatic=True, prefill=prefill, log_odds=log_odds, doubts=doubts
    )
