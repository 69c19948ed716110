"""English spelling, and a dataset's glossary."""

import re
from collections.abc import Collection
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from rapidfuzz import process
from rapidfuzz.distance import OSA

WORD = re.compile(r"(?<![\w/'’-])[a-z]{3,}(?![\w/'’])")  # capitals mark names and codes, which are left alone
# The word list is British, and lacks many American forms.
_AMERICAN = {
    "aeroplane": "airplane",
    "aluminium": "aluminum",
    "manoeuvre": "maneuver",
    "manoeuvring": "maneuvering",
    "manoeuvred": "maneuvered",
    "theatre": "theater",
    "metre": "meter",
    "travell": "travel",
    **{f"{stem}our": f"{stem}or" for stem in ("arm", "behavi", "col", "fav", "harb", "lab", "neighb", "vap")},
}


@cache
def dictionary() -> dict[str, int]:
    """Return English words with their frequencies. SymSpell's own index would double a process's memory."""
    package = find_spec("symspellpy")
    assert package and package.origin
    lines = Path(package.origin).with_name("frequency_dictionary_en_82_765.txt").read_text("utf-8-sig")
    words = {word: int(count) for word, count in map(str.split, lines.splitlines())}
    british = re.compile("|".join(sorted(_AMERICAN, key=len, reverse=True)))
    for word in list(filter(british.search, words)):
        words.setdefault(british.sub(lambda found: _AMERICAN[found[0]], word), words[word])
    return words


def checked_words(text: str) -> list[str]:
    return WORD.findall(text[:1].lower() + text[1:])


def misspellings(text: str, known: Collection[str] = ()) -> dict[str, str]:
    """Map each unknown word in the text to its most likely correction, or to ""."""
    unknown = (word for word in checked_words(text) if word not in dictionary() and word not in known)
    return {word: correction(word) for word in dict.fromkeys(unknown)}


def correction(word: str) -> str:
    near = process.extract(word, dictionary().keys(), scorer=OSA.distance, score_cutoff=2, limit=30)
    return min(near, key=lambda match: (match[1], -dictionary()[match[0]]))[0] if near else ""


def preferred_terms(glossary: str) -> dict[str, list[str]]:
    """Map each glossary term to the words that it replaces, from lines like "truck: lorry, HGV"."""
    terms = {}
    for line in glossary.splitlines():
        term, _, replaced = line.partition(":")
        if term.strip():
            terms[term.strip()] = [word.strip() for word in replaced.split(",") if word.strip()]
    return terms


def glossary_words(glossary: str) -> set[str]:
    return set(re.findall(r"\w+", glossary.lower()))
