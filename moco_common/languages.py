"""Languages by their codes, and how words are counted in any script."""

import re

import regex

from moco_common.errors import MocoError

# Scripts that put no spaces between words. static/editor/checks.js has the same list.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED_LETTER = regex.compile(f"[{UNSPACED}]")
_SPACED_WORD = regex.compile(r"\S*[\p{L}\p{N}]\S*")
_UNSPACED_LANGUAGES = frozenset(["ja", "zh", "th", "lo", "km", "my"])
_CODE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8}){0,2}")


def language_code(typed: str) -> str:
    """Return a code such as `de` or `pt-BR` in its usual spelling. Empty text stays empty."""
    code = typed.strip().lower().replace("_", "-")
    if code and not _CODE.fullmatch(code):
        raise MocoError(f"“{typed}” is not a language's code. Give one such as de, ja or pt-BR.")
    language, *subtags = code.split("-")
    return "-".join([language, *(tag.upper() if len(tag) == 2 else tag.title() for tag in subtags)])


def main_language(code: str) -> str:
    """Return `pt` for `pt-BR`."""
    return code.partition("-")[0]


def is_unspaced(code: str) -> bool:
    return main_language(code) in _UNSPACED_LANGUAGES


def count_words(text: str) -> int:
    """Count what stands between spaces, apart from punctuation. Without spaces, a word is two characters."""
    spaced, unspaced_letters = _UNSPACED_LETTER.subn(" ", text)
    return len(_SPACED_WORD.findall(spaced)) + (unspaced_letters + 1) // 2
