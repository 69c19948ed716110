"""Plain knowledge of English words: articles, plurals, and spellings of a class that mean the same."""

import re
from os.path import commonprefix

import inflection
import regex

_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_LETTERS_WITH_AN = "AEFHILMNORSX"
_SPELLED_OUT = re.compile(r"[A-Za-z](?![a-zA-Z])|[A-Z]{2,3}(?![A-Za-z])|(?:Su|Mi|[A-Za-z]{2})[- ]?\d")
_VOWEL_SOUND = re.compile(
    r"(?!eu|ewe|one\b|once|uni(?![nmd])|u[bfkrst][aeiou])[aeiouàâäéèêîïôö]|hour|honest|honou?r|heir"
    r"|8|1[18](?:\d{3})*(?!\d)"
)
# Everyday classes that `inflection` gets wrong.
_EXCEPTIONS = {
    **{word: word for word in ("bison", "broccoli", "cattle", "deer", "dice", "moose", "salmon")},
    **{word: f"{word}s" for word in ("blouse", "cafe", "caiman", "german", "pita", "safe", "stadium")},
    **{word: f"{word}es" for word in ("atlas", "cactus", "canvas", "gas", "iris", "lens", "walrus")},
    "leaf": "leaves",
    "loaf": "loaves",
    "tooth": "teeth",
}
_LAST_WORD = regex.compile(r"\p{Latin}{2,}$")
_PLURAL = re.compile(r"(?:[a-z]{2,}[^sui\W\d]s|\b(?:skis|people|children|men|women))$")
WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\W_\p{Han}\p{Hiragana}\p{Katakana}]+")
_PART = r"[^\W_\p{Han}\p{Hiragana}\p{Katakana}]+"
_WHOLE_WORD = regex.compile(
    rf"[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}]|{_PART}(?:(?:[-‐‑'’]|(?<=\d)[.,](?=\d)){_PART})*"
)
_LONE_WORD = regex.compile("[a-z]+")
FUNCTION_WORDS = frozenset(
    """a about along also an and are around as at be been between both by can each for from has have here in
    into is it its of on or s some that the their them there these they this to very was were which while with
    的 了 在 是 有 一 个 和""".split()  # noqa: SIM905
)


def class_key(name: str) -> str:
    """Return a key that is equal for F-18, f18 and F 18. Meaningful signs, as in C++ or -5, stay."""
    return re.sub(r"(?<=\w)[\s_./\-‐-―]+(?=\w)", "", name.strip().casefold())


def article_for(name: str) -> str:
    """Return "a" or "an" by the name's sound (an F-16, a U-2), or "" for a plural such as "scissors"."""
    if _SPELLED_OUT.match(name):
        return "an" if name[0].upper() in _LETTERS_WITH_AN else "a"
    if _is_plural(name):
        return ""
    return "an" if _VOWEL_SOUND.match(name.lower()) else "a"


def plural_of(name: str) -> str:
    """Return the name with its last word in the plural. A name such as F-16 stays as it is."""
    match = _LAST_WORD.search(name)
    if match is None or _is_plural(name) or name.lower().endswith("craft"):
        return name
    word = match[0].lower()
    plural = _EXCEPTIONS.get(word) or inflection.pluralize(word)
    # The letters that stay keep their case. An abbreviation gets a small "s", as in SUVs.
    kept = len(commonprefix([word, plural]))  # noqa: RUF071  (letters are what is meant)
    ending = plural[kept:]
    if match[0].isupper() and (len(word) > 3 or ending != "s"):
        ending = ending.upper()
    return name[: match.start() + kept] + ending


def number_word(count: int) -> str:
    return _NUMBERS[count] if count < len(_NUMBERS) else str(count)


def _is_plural(name: str) -> bool:
    match = _LAST_WORD.search(name)
    if match is None or match[0].lower() in _EXCEPTIONS:
        return False
    return bool(_PLURAL.search(name.lower()))


def whole_words(text: str) -> list[str]:
    """Return the words that a vocabulary counts, in lower case. Su-25, pilot's and 3.5 are one each."""
    return _WHOLE_WORD.findall(text.lower())


def is_lone_word(text: str) -> bool:
    """Say whether one of a model's samples is only a word that it expects, and no sentence."""
    return bool(_LONE_WORD.fullmatch(text))


def content_words(text: str) -> set[str]:
    """Return the text's words in lower case, without those such as "the" that say nothing of an image."""
    return set(WORD.findall(text.lower())) - FUNCTION_WORDS
