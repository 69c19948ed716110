"""A team's rules for wording: its preferred terms, and the phrases that it avoids."""

import re
from collections.abc import Mapping, Sequence

import regex

from moco_common.english import plural_of

_LETTER = r"[\p{Latin}\p{Cyrillic}\d]"  # as in static/editor/checks.js


def listed_phrases(lines: str) -> list[str]:
    """Return the phrases of a list with one on each line, without any quotation marks around them."""
    phrases = (" ".join(line.split()).strip('"“”„') for line in lines.splitlines())
    return list(dict.fromkeys(phrase for phrase in phrases if phrase))


def whole_phrase(phrase: str) -> regex.Pattern[str]:
    """Return a pattern that finds a phrase in any case, but not inside a longer word."""
    return regex.compile(f"(?<!{_LETTER}){regex.escape(phrase)}(?!{_LETTER})", re.IGNORECASE)


def with_preferred_terms(text: str, terms: Mapping[str, Sequence[str]]) -> str:
    """Put each of the glossary's terms in place of the words that it replaces, in the plural too."""
    for term, replaced in terms.items():
        for word in replaced:
            text = _replace(text, word, term)
            text = _replace(text, plural_of(word), plural_of(term))
    return text


def _replace(text: str, word: str, term: str) -> str:
    # A term may hold the word that it replaces, as "pickup truck" holds "truck".
    kept = [found.span() for found in whole_phrase(term).finditer(text) if len(term) > len(word)]

    def replacement(found: regex.Match[str]) -> str:
        if any(start <= found.start() < end for start, end in kept):
            return found[0]
        starts_sentence = found.start() == 0 and found[0][0].isupper()
        return term[0].upper() + term[1:] if starts_sentence else term

    return whole_phrase(word).sub(replacement, text)
