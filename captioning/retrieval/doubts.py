"""Where an annotator should look: a sentence's least sure phrases, and what could stand in their place."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from captioning.ml.data import Check, CheckedWord
from captioning.ml.sentences import (
    Span,
    clause_span,
    count_details,
    phrase_spans,
    without_ending,
)
from captioning.retrieval.candidates import Pool, Rule
from captioning.retrieval.confidence import any_wrong_log_odds
from moco_common.english import WORD, article_for, plural_of

MAX_DOUBTS = 2
MAX_ALTERNATIVES = 5
# A sentence gets marks under this confidence. The first may be accepted unread, so it gets them sooner.
MARKED_BELOW = 0.6
FIRST_MARKED_BELOW = 0.8
SECOND_SHARE = 0.25  # A second phrase is marked if it is at least this likely to be wrong, beside the first.
MIN_ENDING_CONFIDENCE = 0.4
MIN_USERS = 2  # of the neighbours, for a word to count as the team's

# What makes a phrase the wrong one where there is no probe, in log-odds. They were fitted as confidence was.
_LOG_PROBABILITY = -0.05
_ENTROPY = 0.3
_ANSWER = -0.17
_OPENING = -0.29

_COUNTS = ["two", "three", "four", "five", "several", "many"]
_COLOURS = ["white", "black", "red", "blue", "green", "brown", "gray", "yellow", "orange", "pink", "purple"]


Replaces = Callable[[str, str, bool], bool]  # from a word, another, and whether the first ends its phrase


class Doubt(NamedTuple):
    start: int
    end: int
    alternatives: list[str]
    clause: Span | None


class _Suspect(NamedTuple):
    phrase: Span
    word: CheckedWord  # its least sure
    log_odds: float


def find_doubts(
    pool: Pool,
    place: int,
    confidence: float,
    nearby_captions: Sequence[Sequence[str]],
    rule: Rule,
    can_replace: Replaces,
    *,
    is_first: bool,
) -> list[Doubt]:
    """Return one candidate's doubts, in the order of its text. `nearby_captions` holds each neighbour's."""
    if pool.checks is None or confidence >= (FIRST_MARKED_BELOW if is_first else MARKED_BELOW):
        return []
    text = pool.offers[place].text
    doubts = []
    for suspect in least_sure(text, pool.checks[place]):
        words = _other_words(text, suspect, nearby_captions, can_replace)
        doubts.append(_doubt(text, suspect, words, rule))
    return sorted(doubts)


def least_sure(text: str, check: Check) -> list[_Suspect]:
    """Return the one or two phrases that most likely hold a sentence's mistake."""
    suspects = []
    for number, phrase in enumerate(phrase_spans(text)):
        words = [word for word in check.words if phrase.start <= word.start < phrase.end]
        if not words or not count_details(text[phrase.start : phrase.end]):
            continue
        if check.is_probed:
            riskiest = max(words, key=lambda word: any_wrong_log_odds([word]))
            suspects.append(_Suspect(phrase, riskiest, any_wrong_log_odds(words)))
        else:
            suspects.append(_asked_suspect(phrase, words, check.phrase_log_odds[number], number == 0))
    suspects.sort(key=lambda suspect: -suspect.log_odds)
    return [
        suspect
        for suspect in suspects[:MAX_DOUBTS]
        if np.exp(suspect.log_odds - suspects[0].log_odds) >= SECOND_SHARE
    ]


def _asked_suspect(phrase: Span, words: list[CheckedWord], answer: float, is_opening: bool) -> _Suspect:
    log_odds = _LOG_PROBABILITY * sum(word.log_probability for word in words)
    log_odds += _ENTROPY * max(word.entropy for word in words) + _ANSWER * answer
    if is_opening:
        log_odds += _OPENING
    return _Suspect(phrase, min(words, key=lambda word: word.log_probability), log_odds)


def cut_ending(pool: Pool, place: int, confidences: np.ndarray) -> str:
    """Return the words that a less sure candidate adds to this one, if there is one worth showing."""
    text = pool.offers[place].text
    longer = [
        other
        for other, offer in enumerate(pool.offers)
        if without_ending(offer.text) == text and confidences[other] >= MIN_ENDING_CONFIDENCE
    ]
    if not longer:
        return ""
    best = max(longer, key=lambda other: confidences[other])
    return pool.offers[best].text[len(text.rstrip(" .")) :]


def _other_words(
    text: str, suspect: _Suspect, nearby_captions: Sequence[Sequence[str]], can_replace: Replaces
) -> list[str]:
    """Return words that could stand for one, best first: of its kind, or the model's and the team's."""
    word = suspect.word
    written = text[word.start : word.end].lower()
    # The model's likeliest token is often just the start of this word, as "side" is of "sidewalk".
    from_model = [other for other in map(str.lower, word.alternatives) if not written.startswith(other)]
    for kind in (_COUNTS, _COLOURS):
        if written in kind:
            return [other for other in [*from_model, *kind] if other in kind]

    def suits(other: str) -> bool:
        is_plain = count_details(other) > 0 and other not in _COUNTS + _COLOURS
        return is_plain and can_replace(written, other, word.end == suspect.phrase.end)

    from_model = list(filter(suits, from_model))
    from_team = list(filter(suits, _used_in_its_place(text, word, nearby_captions)))
    shared = [other for other in from_model if other in from_team]
    return [*shared, *from_model[:3], *from_team[:2], *from_model[3:]]


def _used_in_its_place(text: str, word: CheckedWord, nearby_captions: Sequence[Sequence[str]]) -> list[str]:
    """Return the content words that several neighbours' captions have between the same two words."""
    before = ["", *WORD.findall(text[: word.start].lower())][-1]
    after = [*WORD.findall(text[word.end :].lower()), ""][0]
    users: Counter[str] = Counter()
    for captions in nearby_captions:
        used = set()
        for caption in captions:
            words = ["", *WORD.findall(caption.lower()), ""]
            used |= {
                words[at]
                for at in range(1, len(words) - 1)
                if (words[at - 1], words[at + 1]) == (before, after)
            }
        users.update(sorted(used))
    return [other for other, count in users.most_common() if count >= MIN_USERS]


def _doubt(text: str, suspect: _Suspect, words: list[str], rule: Rule) -> Doubt:
    """Put each word into the phrase, and keep the results that the team's rules allow as they are."""
    start, end = suspect.phrase
    word = suspect.word
    # The article goes with the phrase if another word could change it.
    article = text[:start].split()[-1] if start == word.start and text[:start].strip() else ""
    has_article = article.lower() in ("a", "an")
    if has_article:
        start = text.rindex(article, 0, start)

    said = {form for other in WORD.findall(text.lower()) for form in (other, plural_of(other))}
    alternatives = []
    for other in dict.fromkeys(words):
        if other in said or plural_of(other) in said or (has_article and not article_for(other)):
            continue
        opening = f"{article_for(other)} " if has_article else text[start : word.start]
        phrase = opening + other + text[word.end : end]
        if text[start].isupper():
            phrase = phrase[0].upper() + phrase[1:]
        sentence = text[:start] + phrase + text[end:]
        if rule(sentence) == sentence:
            alternatives.append(phrase)
    clause = clause_span(text, word.start)
    return Doubt(start, end, alternatives[:MAX_ALTERNATIVES], clause)
