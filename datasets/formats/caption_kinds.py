"""Tells a table's kinds of caption apart by their headers, such as caption_de and long_description."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# The languages that a header can name, by code or by name. Others can be chosen with --column.
_NAMES = """ar:arabic bg:bulgarian bn:bengali cs:czech da:danish de:german el:greek en:english es:spanish
    fa:persian fi:finnish fr:french he:hebrew hi:hindi hr:croatian hu:hungarian it:italian ja:japanese
    ko:korean nl:dutch pl:polish pt:portuguese ro:romanian ru:russian sk:slovak sr:serbian sv:swedish
    sw:swahili ta:tamil th:thai tr:turkish uk:ukrainian ur:urdu vi:vietnamese zh:chinese"""
_LANGUAGES = dict(pair.split(":") for pair in _NAMES.split())
_CODE_OF = {
    **{word: code for code, name in _LANGUAGES.items() for word in (code, name)},
    **{"deutsch": "de", "jp": "ja", "cn": "zh", "indonesian": "id", "norwegian": "no"},
}
_NOUN = re.compile(r"(caption|description|desc|text|sentence|paragraph)s?")
_LONG = frozenset(["long", "detailed", "dense", "paragraph", "paragraphs"])
_IGNORED = frozenset(["short", "brief", "image", "img", "photo"])


class Kind(NamedTuple):
    language: str  # empty if the header names none
    is_long: bool


class Destination(NamedTuple):
    """The kind of caption that an existing dataset holds."""

    language: str  # empty if it states none
    is_long: bool
    other_languages: frozenset[str]  # of the other datasets with its images

    def takes_language(self, language: str) -> bool:
        return language in ("", self.language) or not (self.language or language in self.other_languages)


def own_kind(kinds: Sequence[Kind], destination: Destination | None) -> Kind | None:
    """Choose the kind that goes into the dataset itself, from kinds that begin with the plainest."""
    if destination is None:
        return kinds[0]
    fitting = [kind for kind in kinds if destination.takes_language(kind.language)]
    if len(kinds) > 1:
        fitting = [kind for kind in fitting if kind.is_long == destination.is_long]
    return min(fitting, key=lambda kind: kind.language != destination.language, default=None)


def exported_column(slug: str) -> str:
    """Return the column in which an export holds another dataset's captions."""
    return f"captions_{slug}"


def kind_of(header: str) -> Kind | None:
    """Return the kind of caption that a header names, or None if it names anything else."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower())
    others = [word for word in words if not (_NOUN.fullmatch(word) or word in _LONG or word in _IGNORED)]
    if not any(map(_NOUN.fullmatch, words)) or len(others) > 1 or (others and others[0] not in _CODE_OF):
        return None
    return Kind(_CODE_OF[others[0]] if others else "", not _LONG.isdisjoint(words))


def columns_by_kind(headers: Sequence[str], indexes: Iterable[int]) -> dict[Kind, list[int]]:
    """Group the columns that name a kind. The first is the plainest: short, and not a translation."""
    found = defaultdict(list)
    for index in indexes:
        if kind := kind_of(headers[index]):
            found[kind].append(index)
    in_order = sorted(found, key=lambda kind: (kind.is_long, kind.language != "", kind.language != "en"))
    return {kind: found[kind] for kind in in_order}
