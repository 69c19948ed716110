"""Penn Treebank tokens without Java, equal to what pycocoevalcap scores.

The reference is a longest-match lexer. Each rule here is a pattern for a token, perhaps with the text that
must follow it. That text counts towards the match's length, and the earlier rule wins a tie.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import regex

from captioning.metrics import abbreviations
from moco_common.languages import UNSPACED

# Brackets are absent on purpose: pycocoevalcap lists them in upper case, so it never removes them.
_PUNCTUATION = frozenset(["", "''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])
_RUN_TOGETHER = {
    "cannot": ["can", "not"],
    "gonna": ["gon", "na"],
    "wanna": ["wan", "na"],
    "gotta": ["got", "ta"],
    "lemme": ["lem", "me"],
    "gimme": ["gim", "me"],
}
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_SPELLED_OUT = {
    **_BRACKETS,
    **dict.fromkeys("\x80¤₠€", "$"),
    **{"£": "#", "¢": "cents", "¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3"},
    **{"&amp;": "&", "&lt;": "<", "&gt;": ">"},
}
_PLAIN_QUOTES = str.maketrans(
    dict.fromkeys("\x92’›", "'")
    | dict.fromkeys("\x91‘‛‹", "`")
    | dict.fromkeys("\x93“«", "``")
    | dict.fromkeys("\x94”»", "''")
)
_ONE_TOKEN = str.maketrans({" ": "\xa0", "(": "-lrb-", ")": "-rrb-"})

# Python counts superscripts and fractions as word characters. The reference also knows no astral plane.
_NOT_WORDS = "_²³¹¼-¾\u2070\u2074-\u2079\u2080-\u2089\u2150-\u2182\u2460-\u2793\U00010000-\U0010ffff"
_ALPHA = rf"[^\W\d{_NOT_WORDS}]"
_ALNUM = rf"[^\W{_NOT_WORDS}]"
_MARK = (
    "[\xad\u02c2-\u036f\u0384\u0385\u0483-\u0487\u0591-\u05bd\u064b-\u065e\u0670\u0900-\u0903\u093c-\u094e"
    "\u0981-\u0983\u09bc-\u09cd\u0a3c-\u0a4f\u0abc-\u0acf\u0bbe-\u0bcd\u0c3e-\u0c56\u0d3e-\u0d48"
    "\u0e31\u0e34-\u0e3a\u0e47-\u0e4e]|&[aeiouAEIOU](?:acute|grave|uml);"
)
_SYLLABLES = rf"(?:{_ALPHA}|{_MARK})(?:{_ALNUM}|{_MARK})*"
_WORD = rf"{_SYLLABLES}(?:[.!?]{_SYLLABLES})*"
_APOSTROPHE = "(?:['\x92’]|&apos;)"
_ANY_APOSTROPHE = "(?:['\x92’`\x91‘‛]|&apos;)"
_CLITIC = rf"{_APOSTROPHE}(?i:[msd]|re|ve|ll)"
_NEGATION = rf"[nN]{_ANY_APOSTROPHE}[tT]"
_INITIALS = r"[A-Za-z](?:\.[A-Za-z])+"
_PART = rf"(?:[dDoOlL]{_ANY_APOSTROPHE}{_ALNUM})?{_ALNUM}+"
_COMPOUND = rf"{_PART}(?:[-_\u058a\u2010\u2011]{_PART})*"
_HYPHENATED = rf"[A-Za-z0-9][A-Za-z0-9.,\xad]*+(?:-(?:{_INITIALS}\.|[A-Za-z0-9\xad]+))+"
_JOINED_CAPITALS = r"[A-Z]+(?:(?:&amp;|[+&])[A-Z]+)+"
_SLASH_PART = r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_NAME = r"[A-Za-z][A-Za-z0-9_:.-]*"
_TAG = rf"""<(?:[!?][A-Za-z-][^>]*|{_NAME}(?: +{_NAME}(?: *= *(?:"[^"]*"|'[^']*'))?)* */?|/{_NAME}) *>"""
_URL_PATH = r"""[^\s"<>|()]+[^\s"<>|.!?(){},-]"""
_SYMBOL = (
    "[!-~¡¥-©¬®-´¶-¹¿×÷\u037e\u0387\u0589\u05be\u05f3\u05f4\u0606-\u060c\u061b\u061f\u066a\u06d4\u0964\u0965"
    "\u0e3f\u2016\u2017\u201a\u201e-\u2023\u2030-\u2038\u203b\u203e-\u2042\u2044\u207a-\u207e\u208a-\u208e"
    "\u20a4\u2100-\u214f\u2155-\u215e\u2190-\u2bff\u3001\u3002\u3012\u30fb\uff01-\uff65\uffe0\uffe1\uffe5\uffe6]"
)


class _Rule(NamedTuple):
    match: Callable[[str, int], re.Match[str] | None]
    spell: Callable[[str], str]


def _rule(token: str, before: str = "", spell: Callable[[str], str] = str) -> _Rule:
    return _Rule(re.compile(f"({token})(?:{before})").match, spell)


def _plain_quotes(token: str) -> str:
    return token.replace("&apos;", "'").translate(_PLAIN_QUOTES)


def _one_token(token: str) -> str:
    return token.translate(_ONE_TOKEN)


def _no_soft_hyphens(token: str) -> str:
    return token.replace("\xad", "")


def _plain_ampersands(token: str) -> str:
    return token.replace("&amp;", "&")


def _dropped(token: str) -> str:
    return ""


_RULES = [
    _rule(r"(?i:c\+\+|[cf]#)"),
    *(_rule(f"(?i:{start})", f"(?i:{end})") for start, end in _RUN_TOGETHER.values()),
    _rule("'[tT]", "(?i:is|was)"),
    _rule(_TAG, spell=lambda tag: tag.replace(" ", "\xa0")),
    _rule("&(?:MD|mdash|ndash|nbsp);|[\x96\x97–—―…]", spell=_dropped),
    _rule(r"&#\d+;"),
    _rule(_WORD, _CLITIC, _no_soft_hyphens),
    _rule("[A-Za-z]*[A-MO-Za-mo-z]", _NEGATION),
    _rule(_WORD, spell=_no_soft_hyphens),
    _rule(rf"{_APOSTROPHE}(?i:n{_APOSTROPHE}?|em|[2-9]0s|till?|cause)"),
    _rule(rf"(?i:dunkin|somethin|ol|[ldj]){_APOSTROPHE}"),
    _rule(rf"[A-HJ-XZn]{_ANY_APOSTROPHE}{_ALPHA}{{2,}}"),
    _rule(rf"{_ALPHA}+[aeiouyAEIOUY]{_ANY_APOSTROPHE}[aeiouA-Z]{_ALPHA}*"),
    _rule(rf"(?i:cont'd\.|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l|o{_ANY_APOSTROPHE}o)"),
    _rule(f"[yY]{_APOSTROPHE}", _ALPHA),
    _rule(rf"(?i:https?)://{_URL_PATH}"),
    _rule(rf"""(?i:www)\.(?:[^\s"<>|.!?(){{}},]+\.)+[a-zA-Z]{{2,4}}(?:/{_URL_PATH})?"""),
    _rule(rf"""(?:[^\s"`'<>|!?(){{}},-_$]+\.)+(?i:com|net|org|edu)(?:/{_URL_PATH})?"""),
    _rule(r"""<?[a-zA-Z0-9][^\s"<>|(){}]*@(?:[^\s"<>|(){}.]+\.)*[^\s"<>|(){}.]+>?"""),
    _rule(rf"@[a-zA-Z_][a-zA-Z_0-9]*|#(?:{_ALPHA}|{_MARK})+"),
    _rule(_CLITIC, "[^A-Za-z]", _plain_quotes),
    _rule(_NEGATION, "[^A-Za-z]", _plain_quotes),
    _rule(r"\d{1,2}[-/]\d{1,2}[-/]\d{2,4}"),
    _rule(r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)"),
    _rule("[⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+)"),
    _rule(r"(?:\d{1,4}[- \xa0])?\d{1,4}(?:\\?/|⁄)\d{1,4}", spell=_one_token),
    _rule(r"(?i:-[lr][rsc]b-|(?:pro|anti)-|s&(?:amp;)?(?:p-500|ls))", spell=_plain_ampersands),
    _rule(rf"{_APOSTROPHE}\d\d", r"\s"),
    _rule(rf"{_SLASH_PART}(?:\\?/{_SLASH_PART}){{1,2}}"),
    _rule(r"[A-Z]*\$"),
    _rule("[A-Za-z]", rf"\.\s+(?:{abbreviations.SENTENCE_STARTS}|{_TAG})\s"),
    _rule(rf"(?:{abbreviations.CLOSING})\.", ".{0,2}"),
    _rule(rf"(?:{_INITIALS}|{abbreviations.OPENING}|[A-Za-z])\."),
    _rule(rf"(?:{abbreviations.BEFORE_A_NUMBER})\.", r"\s?\d"),
    *(_rule(rf"{word}\.", "[,;:、]") for word in (_WORD, _COMPOUND, _HYPHENATED, _JOINED_CAPITALS)),
    _rule(
        r"(?:\(\d{2,3}\)[ \xa0]?|\+{0,2}(?:\d{2,4}[- \xa0])?\d{2,4}[- \xa0])\d{3,4}[- \xa0]?\d{3,5}",
        spell=_one_token,
    ),
    _rule('"|&quot;', spell=_dropped),
    _rule(r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]]", "[^A-Za-z0-9]", _one_token),
    _rule(r"[-^x=~<>']_[-^x=~<>']|\([-^x=~<>'][_.]?[-^x=~<>']\)", spell=_one_token),
    _rule(r"-{5,}|@+|#+|_+|\*+|(?:\\\*){1,3}|[?!]+|<<|>>"),
    _rule(r"-{1,4}|\.{3,5}|\.(?: \.){2,4}", spell=_dropped),
    _rule(_HYPHENATED, spell=_no_soft_hyphens),
    _rule(_COMPOUND),
    _rule(_JOINED_CAPITALS, spell=_plain_ampersands),
    _rule("'", r"[A-Za-z]\S", _dropped),
    _rule(_CLITIC, spell=_plain_quotes),
    _rule(_NEGATION, spell=_plain_quotes),
    _rule("''?|&apos;|[`‘-‟\x91-\x94‹›«»]{1,2}", spell=_plain_quotes),
    _rule("|".join(map(re.escape, _SPELLED_OUT)), spell=_SPELLED_OUT.__getitem__),
    _rule(_SYMBOL),
]
# Most of a caption is plain words, which need none of the rules.
_PLAIN_WORDS = re.compile(r"\s*+(?:[A-Za-z]++,?+ ++)*+")
_LINE_BREAKS = re.compile("[\n\r\v\f\x85\u2028\u2029]")

_ANY_WORD = regex.compile(rf"(?=[{UNSPACED}])\X|(?:(?![{UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}])+")
_UNSPACED_RUN = regex.compile(f"[{UNSPACED}]+")
_LETTER = regex.compile(r"\p{L}")
_OTHER_SCRIPT = regex.compile(r"(?![\p{Latin}\p{Greek}\p{Cyrillic}])\p{L}")
_SAMPLED = 200
_LONGEST_CUT_UP = 3.5  # the mean number of characters between spaces


def tokenize(text: str) -> list[str]:
    """Lower-case tokens with punctuation removed. A token may hold a no-break space, as "3 1/2" does."""
    text = _LINE_BREAKS.sub(" ", text) + " "
    tokens, position = _plain_words(text, 0)
    if position < len(text):
        tokens += _tokenize_by_rule(text[position:])
    return tokens


def tokenize_any_script(text: str) -> list[str]:
    """Lower-case words without punctuation. In a script that has no spaces, each character is a token."""
    return _ANY_WORD.findall(unicodedata.normalize("NFKC", text).lower())


def tokenizer_for(references: Iterable[str]) -> Callable[[str], list[str]]:
    """Choose `tokenize`, unless the references are in a script that it was not made for.

    Chinese or Japanese that has been cut into words already is left as it is.
    """
    sample = " ".join(islice(references, _SAMPLED))
    if sample.isascii() or 2 * len(_OTHER_SCRIPT.findall(sample)) < len(_LETTER.findall(sample)):
        return tokenize
    runs = _UNSPACED_RUN.findall(sample)
    is_cut_up = runs and sum(map(len, runs)) < _LONGEST_CUT_UP * len(runs)
    return tokenize if is_cut_up else tokenize_any_script


def _plain_words(text: str, position: int) -> tuple[list[str], int]:
    run = _PLAIN_WORDS.match(text, position)
    assert run is not None  # The pattern matches the empty string.
    words = run[0].lower().replace(",", "").split()
    if not _RUN_TOGETHER.keys().isdisjoint(words):
        words = [part for word in words for part in _RUN_TOGETHER.get(word, [word])]
    return words, run.end()


@lru_cache(maxsize=16384)  # What is left is mostly a last word and a full stop, and those recur.
def _tokenize_by_rule(text: str) -> tuple[str, ...]:
    tokens: list[str] = []
    position = 0
    while position < len(text):
        # A character that no rule takes, such as an emoji, is dropped.
        token = ""
        token_end = position + 1
        longest = position
        for match, spell in _RULES:
            if (found := match(text, position)) and found.end() > longest:
                token = spell(found[1])
                token_end = found.end(1)
                longest = found.end()
        if token not in _PUNCTUATION:
            tokens.append(token.lower())
        words, position = _plain_words(text, token_end)
        tokens += words
    return tuple(tokens)
