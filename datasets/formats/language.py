"""Tells language from data, so that text becomes a caption only on evidence."""

import re
from collections.abc import Iterable
from statistics import mean

import regex

from datasets.formats.cells import values_in
from datasets.formats.values import as_text

_NUMBER = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?")
# An address, a path, a hash, or the start of JSON or XML.
_CODE = re.compile(r"\w+://\S+$|(?:[\w.:-]*[/\\]){2,}\S+$|[0-9a-f-]{24,}$|[{\[]\s*[\"'{\[]|<[?!\w][^>]*>.*>$")
_SETTING = re.compile(r"[\w.-]+\s*[:=]\s*\S*$")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_LETTERS_A_WORD = 2  # in scripts that put no spaces between words
MIN_SENTENCE_WORDS = 3.5


def is_data(line: str) -> bool:
    """Say whether a line is numbers or code. Tags and single words are language."""
    cells = [cell for cell in re.split(r"[\s,;|]+", line) if cell]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return (
        0 < numbers == len(cells) or (numbers >= 4 and numbers >= len(cells) / 2) or bool(_CODE.match(line))
    )


def are_settings(lines: list[str]) -> bool:
    """Say whether several lines are mostly like "altitude: 120"."""
    return len(lines) > 1 and sum(bool(_SETTING.match(line)) for line in lines) > len(lines) / 2


def texts_in(cells: Iterable[object]) -> list[str]:
    """Return the text of each filled cell, and of each item of a cell that is a list."""
    items = (item for cell in cells for item in values_in(cell))
    return [text for item in items if (text := as_text(item))]


def reads_as_sentences(cells: Iterable[object]) -> bool:
    """Say whether cells hold sentences on the whole, in any script."""
    texts = texts_in(cells)
    return (
        bool(texts) and mean(0 if is_data(text) else word_count(text) for text in texts) >= MIN_SENTENCE_WORDS
    )


def word_count(text: str) -> float:
    """Return about how many words a text has, in any script. Numbers do not count."""
    spaced, unspaced = _UNSPACED.subn(" ", text)
    return sum(not _NUMBER.fullmatch(word) for word in spaced.split()) + unspaced / _LETTERS_A_WORD
