"""Captions to token ids and back."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

from captioning.ml.encoders.pretrained import pretrained_tokenizer

MAX_WORDS = 10_000

# A token keeps the space before it, so joining restores the text. Chinese and Japanese go by character.
_LETTERS = r"[^\W\u3040-\u30ff\u3400-\u9fff]+"
_TOKEN = re.compile(rf" ?(?:{_LETTERS}(?:[-/'’.]{_LETTERS})*|\S)")


class Vocabulary(Protocol):
    end: int
    suppressed_tokens: Sequence[int]

    def encode(self, text: str) -> list[int]: ...

    def decode(self, ids: Sequence[int]) -> str: ...


class WordVocabulary:
    """A dataset's own words, as its captions spell them."""

    end = 0
    _UNKNOWN = 1
    suppressed_tokens: Sequence[int] = (_UNKNOWN,)

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self._ids = {word: number for number, word in enumerate(words)}

    @classmethod
    def learn(cls, captions: Iterable[str]) -> "WordVocabulary":
        counts = Counter(word for caption in captions for word in _TOKEN.findall(_spaced(caption)))
        return cls(["<end>", "<unknown>", *(word for word, _ in counts.most_common(MAX_WORDS))])

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(word, self._UNKNOWN) for word in _TOKEN.findall(_spaced(text))]

    def decode(self, ids: Sequence[int]) -> str:
        return "".join(self.words[number] for number in ids).strip()


class PretrainedVocabulary:
    suppressed_tokens: Sequence[int] = ()

    def __init__(self, name: str) -> None:
        self._tokenizer = pretrained_tokenizer(name)
        self.end: int = self._tokenizer.eos_token_id

    def encode(self, text: str) -> list[int]:
        # A caption that spells out the end token is still only text.
        return self._tokenizer.encode(_spaced(text), add_special_tokens=False, split_special_tokens=True)

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self._tokenizer.decode(ids).replace("\0", "").split())


def _spaced(text: str) -> str:
    return " " + " ".join(text.split())
