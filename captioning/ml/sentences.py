"""The shape of English captions: their phrases and clauses, and the faults that small models' have."""

import re
from collections.abc import Collection
from typing import NamedTuple

from captioning.metrics import tokenize
from moco_common.english import FUNCTION_WORDS, article_for

MIN_CUT_WORDS = 6

_PREPOSITIONS = (
    "in front of|on top of|next to|close to|surrounded by|along with|with|near|beside|behind|above|below|"
    "under|over|between|among|along|across|through|around|against|inside|outside|into|onto|in|on|at|by|from"
)
_LINKING_WORDS = FUNCTION_WORDS | set(re.split(r"[| ]", f"{_PREPOSITIONS}|but|his|her|other|who|where"))
# They say how the picture was taken, and nothing of what is in it.
_FRAMING_WORDS = frozenset(
    "top down top-down aerial view shot photo photograph image picture scene shows showing shown".split()  # noqa: SIM905
)
_WORD = re.compile(r"[\w'’-]+")
_CLAUSE_START = re.compile(
    r",(?: and| which| that)?(?: is| are)?(?= )"
    rf"|(?: (?:and|that|which|while|who|where|is|are|there|{_PREPOSITIONS}))+(?= )"
    r"| \w+ing(?= (?:an?|the|his|her|its|their) )"
    r"| as(?= (?:he|she|it|they) )"
)
# Not the comma in "a lush, green forest".
_ENDING_START = re.compile(
    r"(?<=s),|,(?= (?:an?|the|and|\w+ing)\b)| (?:with|that|which|while|and (?:there|an?|the|some)) "
)
_VERB_OR_PLACE = re.compile(rf"\b(?:is|are|has|have|view|{_PREPOSITIONS})\b|\w(?:ing|ed) (?!and\b)\w")
_LIST_BREAK = re.compile(r",? and |, ")
_QUOTED_TEXT = re.compile(
    r"""["“”]|(?<!\w)['‘]\w|\b(?:says|saying|reads|label+ed|titled|named|written|the (?:words?|text))\b"""
)
_NAME_OR_NUMBER = re.compile(r"(?<=\s)[A-Z][\w-]*|[\w-]*\d[\w-]*")
_EVERYDAY_CAPITALS = frozenset(["tv", "dvd", "suv", "atv", "rv", "pc", "t-shirt", "frisbee"])
_ARTICLE = re.compile(r"(?:^A|(?<= )a|^a)n?(?= ([\w-]+))")
_LIST_MARK = re.compile(r"^\s*(?:[-•#]+|\d+[.)])\s+")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?؟।۔።။។])(?<!\b\w\.)\s+(?![a-z\s])|(?<=[。！？])")
# Thai and Lao have no full stop.
_SENTENCE_END = re.compile(r"""(?:[.!?؟।۔።။។。！？]["”’)」]?|[\u0e00-\u0eff])$""")
_FILLER = re.compile(
    r"\b(?:overall|atmosphere|mood|suggest\w*|indicat\w*|likely|possibly|perhaps|might|evok\w*|convey\w*|"
    r"composition|primary focus|elements|appears? to|typical|"
    r"there (?:is|are) no|not? (?:visible|discernible)|does not)\b",
    re.IGNORECASE,
)


class Span(NamedTuple):
    start: int
    end: int


def content_word_spans(text: str) -> list[Span]:
    """Return the places of the words that say something about an image."""
    return [Span(*word.span()) for word in _WORD.finditer(text) if word[0].lower() not in _LINKING_WORDS]


def count_details(text: str) -> int:
    """Count the content words that are about the scene, which those of "an aerial view" are not."""
    return sum(text[start:end].lower() not in _FRAMING_WORDS for start, end in content_word_spans(text))


def phrase_spans(text: str) -> list[Span]:
    """Return the runs of content words, such as "red car parked"."""
    phrases: list[Span] = []
    for word in content_word_spans(text):
        if phrases and text[phrases[-1].end : word.start] == " ":
            phrases[-1] = Span(phrases[-1].start, word.end)
        else:
            phrases.append(word)
    return phrases


def clause_span(text: str, place: int) -> Span | None:
    """Return the clause that holds a place, with the space before it. The subject is in none."""
    starts = [found.start() for found in _CLAUSE_START.finditer(text)]
    earlier = [start for start in starts if start < place]
    later = [start for start in starts if start > place]
    if not earlier:
        return None
    return Span(earlier[-1], later[0] if later else len(text.rstrip(" .!")))


def without_ending(text: str) -> str | None:
    """Cut a sentence before its first added clause that leaves enough words, if it has one."""
    full_stop = text[len(text.rstrip(" .")) :]
    for found in _ENDING_START.finditer(text):
        start = text[: found.start()].rstrip(" ,")
        words = start.split()
        if len(words) >= MIN_CUT_WORDS and words[-1].lower() not in _LINKING_WORDS - {"it", "them"}:
            return start + full_stop
    return None


def split_sentences(text: str) -> list[str]:
    """Return a text's whole sentences, in any language. A heading, a list's marks and a cut-off end go."""
    lines = (_LIST_MARK.sub("", line).replace("*", "") for line in text.splitlines())
    pieces = (piece.strip() for line in lines for piece in _SENTENCE_BREAK.split(line))
    return [piece for piece in pieces if _SENTENCE_END.search(piece)]


def is_filler(text: str) -> bool:
    """Say whether a sentence only guesses at a mood or a purpose, or sums up the picture as a picture."""
    return bool(_FILLER.search(text))


def has_loop(text: str) -> bool:
    """Say whether a generated sentence repeats itself, as small models do."""
    words = tokenize(text)
    runs = [tuple(words[at : at + 4]) for at in range(len(words) - 3)]
    stutters = any(words[at] == words[at + 1] == words[at + 2] for at in range(len(words) - 2))
    return stutters or len(runs) - len(set(runs)) > 1


def is_bare_list(text: str) -> bool:
    """Say whether a text only names things, as "Trees, roads and some houses" does."""
    first, *others = _LIST_BREAK.split(text)
    if len(others) >= 2 and "," in text:
        return not _VERB_OR_PLACE.search(first)
    return bool(others) and all(len(content_word_spans(item)) == 1 for item in [first, *others])


def quotes_text(text: str) -> bool:
    """Say whether a sentence gives the words of a sign."""
    return bool(_QUOTED_TEXT.search(text))


def has_unknown_name(text: str, known_words: Collection[str]) -> bool:
    """Say whether a sentence has a name or a number that is not among some lower-case words."""
    names = (name.lower() for name in _NAME_OR_NUMBER.findall(text))
    return any(name not in known_words and name not in _EVERYDAY_CAPITALS for name in names)


def mend_articles(text: str) -> str:
    """Make each "a" or "an" suit the sound of the next word."""

    def mended(found: re.Match[str]) -> str:
        article = article_for(found[1])
        if not article or found[1].lower() in _LINKING_WORDS:  # It is no article, as in "row a is".
            return found[0]
        return found[0][0] + article[1:]

    return _ARTICLE.sub(mended, text)
