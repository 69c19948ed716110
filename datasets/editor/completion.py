"""Completing a caption from weighted sentences. static/editor/completion.js is its twin.

The editor runs that one, and `moco effort` this one. A test holds them to the same answers.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from moco_common.english import is_lone_word

CONTEXT_WORDS = 7
BACKOFF = 10.0  # the weight that a shorter context keeps, for each different word seen after the longer one
NEIGHBOUR_WEIGHT = 2000.0  # all similar images' captions together count as this many of the dataset's
SUGGESTION_WEIGHT = 3.0
END_WEIGHT = 0.2  # offering nothing saves no key, so the end has to be much the likeliest
MAX_WORDS = 30
OFFERED_WORDS = 30  # by each context; rarer ones could hardly win, and are slow to go through
MODEL_SHARE = 0.6  # of the next word's chance, when a language model has predicted it
# A model's next words with their chances, by the words before them.
Predicted = Mapping[str, Mapping[str, float]]
START = "\n"
END = ""
_SENTENCE_ENDS = (".", "!", "?", "。")

# Chinese and Japanese have no spaces, so each of their characters is a word.
_UNSPACED = "\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_WORD = re.compile(f"[{_UNSPACED}]|[^ \n{_UNSPACED}]+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")


class Phrases:
    """A weighted n-gram model of (sentence, weight) pairs. It ignores case, but keeps each spelling."""

    def __init__(self, sentences: Iterable[tuple[str, float]] = ()) -> None:
        self._offers: dict[tuple[str, str], tuple[list[tuple[str, float]], float]] = {}
        self.after: dict[str, dict[str, float]] = defaultdict(dict)
        self.spelling: dict[str, str] = {}
        for text, weight in sentences:
            words = _WORD.findall(text)
            keys = [START, *(word.lower() for word in words), END]
            for place, word in enumerate(words, start=1):
                self.spelling.setdefault(_spelling_key(keys[place], keys[place - 1]), word)
            for place in range(1, len(keys)):
                for start in range(max(0, place - CONTEXT_WORDS), place + 1):
                    followers = self.after[" ".join(keys[start:place])]
                    followers[keys[place]] = followers.get(keys[place], 0.0) + weight

    def add_word(self, word: str, weight: float) -> None:
        """Add a lower-case word that may stand anywhere. It says nothing of how a sentence starts or ends."""
        self.spelling.setdefault(word, word)
        self.after[""][word] = self.after[""].get(word, 0.0) + weight

    def offer(self, context: str, begun: str) -> tuple[list[tuple[str, float]], float]:
        """Return the heaviest words after `context` that start with `begun`, and the weight of all words."""
        if (context, begun) not in self._offers:
            table = self.after[context]
            total = 0.0
            for weight in table.values():
                total += weight
            matching = [pair for pair in table.items() if pair[0].startswith(begun)]
            self._offers[context, begun] = sorted(matching, key=lambda pair: -pair[1])[:OFFERED_WORDS], total
        return self._offers[context, begun]


def _spelling_key(key: str, previous: str) -> str:
    """A word has another spelling at the start of a sentence."""
    return START + key if previous.endswith((START, *_SENTENCE_ENDS)) else key


def local_phrases(neighbours: Iterable[tuple[str, float]], suggestions: Iterable[str]) -> Phrases:
    """Return the n-grams of an image's suggestions, and of its weighted samples and neighbours' captions."""
    weighted = [(text, NEIGHBOUR_WEIGHT * weight) for text, weight in neighbours]
    sentences = [(text, weight) for text, weight in weighted if not is_lone_word(text)]
    phrases = Phrases([*((text, SUGGESTION_WEIGHT) for text in suggestions), *sentences])
    for text, weight in weighted:
        if is_lone_word(text):
            phrases.add_word(text, weight)
    return phrases


def continuation(text: str, sources: list[Phrases], predicted: Predicted | None = None) -> Iterator[str]:
    """Yield the words that complete `text`, up to where accepting them all saves the most keys."""
    pieces = _pieces(text, sources, predicted or {})
    if (first := next(pieces, None)) is None:
        return
    yield first[0]
    more: list[str] = []
    chance = 1.0
    best = 0.0
    kept = 0
    for piece, share in pieces:
        chance *= share
        if chance * MAX_WORDS < best or len(more) == MAX_WORDS:
            break
        more.append(piece)
        if chance * len(more) > best:
            best = chance * len(more)
            kept = len(more)
    yield from more[:kept]


def _pieces(text: str, sources: list[Phrases], predicted: Predicted) -> Iterator[tuple[str, float]]:
    """The likeliest words that follow, each with its chance and the space after it."""
    words = _WORD.findall(text)
    begun = words.pop() if words and text.endswith(words[-1]) and not _IS_UNSPACED.match(words[-1]) else ""
    history = [START, *(word.lower() for word in words)]
    from_model = predicted.get(" ".join(words), {})
    while True:
        key, share = _best_next_word(history, begun.lower(), sources, from_model)
        if key == END:
            return
        names = (_spelling_key(key, history[-1]), key, START + key)
        known = (source.spelling[name] for name in names for source in sources if name in source.spelling)
        word = next(chain(known, (offered for offered in from_model if offered.lower() == key)))
        yield word[len(begun) :] + ("" if _IS_UNSPACED.match(key) else " "), share
        if key.endswith(_SENTENCE_ENDS):  # One key never takes more than one sentence of a paragraph.
            return
        history.append(key)
        begun = ""
        from_model = {}


def _best_next_word(
    history: list[str], begun: str, sources: list[Phrases], from_model: Mapping[str, float]
) -> tuple[str, float]:
    """Return the next word that starts with `begun`, and its chance, by interpolating all context lengths."""
    chances: dict[str, float] = {}
    for word, chance in from_model.items():
        if (key := word.lower()).startswith(begun):
            chances[key] = chances.get(key, 0.0) + MODEL_SHARE * chance
    left = 1 - MODEL_SHARE if from_model else 1.0
    for length in range(min(CONTEXT_WORDS, len(history)), -1, -1):
        if max(chances.values(), default=0.0) > left:
            break  # shorter contexts have too little left to matter
        context = " ".join(history[len(history) - length :])
        having = [source for source in sources if context in source.after]
        offers = [source.offer(context, begun) for source in having]
        if not (total := sum(weight for _, weight in offers)):
            continue
        spare = BACKOFF * max(len(source.after[context]) for source in having)
        for words, _ in offers:
            for key, weight in words:
                share = (END_WEIGHT if key == END else 1.0) * weight / (total + spare)
                chances[key] = chances.get(key, 0.0) + left * share
        left *= spare / (total + spare)
    return max(chances.items(), key=lambda pair: pair[1], default=(END, 0.0))
