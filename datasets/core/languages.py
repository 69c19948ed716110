"""The names of languages, and whether a text is in English."""

from django.conf.locale import LANG_INFO

from datasets.core.spelling import dictionary
from datasets.models import Dataset
from moco_common.english import whole_words
from moco_common.languages import language_code, main_language

MIN_ENGLISH_SHARE = 0.85  # of a text's words, that the dictionary must know
MIN_TELLING_WORDS = 4  # Fewer can all be in the dictionary by chance.
# Other languages have many of the dictionary's words, and "a", "in" and "an" too, but seldom these.
_TELLING_WORDS = frozenset("the of with and is are on at this that two some there its by".split())  # noqa: SIM905
LANGUAGE_NAMES: dict[str, str] = {
    "no": "Norwegian",
    "zh": "Chinese",
    **{language_code(code): str(info["name"]) for code, info in LANG_INFO.items() if "name" in info},
}


def language_name(code: str) -> str:
    """Return a language's name in English, or else its code."""
    return LANGUAGE_NAMES.get(code) or LANGUAGE_NAMES.get(main_language(code), code)


def caption_kind(dataset: Dataset) -> str:
    """Say what a dataset's captions are, such as "paragraphs in German"."""
    return f"{dataset.style}s" + (f" in {language_name(dataset.language)}" if dataset.language else "")


def is_right_to_left(code: str) -> bool:
    return bool(LANG_INFO.get(main_language(code), {}).get("bidi"))


def language_choices(empty: str, also: str = "") -> list[tuple[str, str]]:
    """Return the choices of a menu, starting with `empty` for no language. `also` is a code to include."""
    names = LANGUAGE_NAMES | (
        {also: f"{language_name(also)} ({also})"} if also not in ("", *LANGUAGE_NAMES) else {}
    )
    return [("", empty), *sorted(names.items(), key=lambda pair: pair[1])]


def looks_english(text: str) -> bool:
    words = [word for word in whole_words(text) if word.isalpha()]
    known = sum(word in dictionary() or len(word) == 1 for word in words if word.isascii())
    if not words or known < MIN_ENGLISH_SHARE * len(words):
        return False
    is_all_known = known == len(words) >= MIN_TELLING_WORDS
    return is_all_known or words[0] in ("a", "an") or not _TELLING_WORDS.isdisjoint(words)
