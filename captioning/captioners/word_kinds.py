"""Whether one English word can stand in another's place. A model's next word often cannot end a phrase."""

from collections import Counter
from functools import cache
from importlib.resources import files

from datasets.core.spelling import dictionary
from moco_common.english import FUNCTION_WORDS

ADJECTIVE_SHARE = 0.25  # A word that ends its phrase less often than this is taken for an adjective.
FRAGMENT_LETTERS = 3
_ENDINGS = ("ing", "ed", "ss", "s")
_VAGUE_WORDS = frozenset(
    """all being bunch couple either every few lot lots many mostly number several variety various what
    you""".split()  # noqa: SIM905
)


def can_replace(word: str, other: str, ends_phrase: bool) -> bool:
    """Say whether one lower-case word has the form of another, and suits its place in a phrase."""
    if not is_whole_word(other) or other in _VAGUE_WORDS or _ending(other) != _ending(word):
        return False
    if _is_adjective(word):
        return _is_adjective(other)
    return not (ends_phrase and _is_adjective(other))


def is_whole_word(token: str) -> bool:
    """Say whether a model's token is a lower-case word. A short, rare one is the start of a longer word."""
    return token in dictionary() and (len(token) > FRAGMENT_LETTERS or token in _phrase_ending_shares())


def _is_adjective(word: str) -> bool:
    is_like_sandy = word.endswith("y") and len(word) > 4 and word[:-1] in dictionary()
    return is_like_sandy or _phrase_ending_shares().get(word, 1.0) < ADJECTIVE_SHARE


def _ending(word: str) -> str:
    ending = next((ending for ending in _ENDINGS if word.endswith(ending)), "")
    return "" if ending == "ss" else ending


@cache
def _phrase_ending_shares() -> dict[str, float]:
    """Map common words to the share of their uses in which a word such as "of" or "is" follows."""
    pairs = files("symspellpy").joinpath("frequency_bigramdictionary_en_243_342.txt").read_text("utf-8-sig")
    uses: Counter[str] = Counter()
    endings: Counter[str] = Counter()
    for word, following, count in map(str.split, pairs.splitlines()):
        uses[word] += int(count)
        if following in FUNCTION_WORDS:
            endings[word] += int(count)
    return {word: endings[word] / total for word, total in uses.items()}
