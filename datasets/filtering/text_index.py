"""Caption search on the database's own index, which the database keeps up to date whoever writes a row.

SQLite has an FTS5 table filled by triggers, and PostgreSQL a GIN index. Both hold text in the form that
`fold` gives it. The migration named `text_index` makes them.
"""

import math
import re
import unicodedata
from typing import Any

from django.db import connection
from django.db.backends.signals import connection_created
from django.db.models.expressions import RawSQL
from django.dispatch import receiver

from worker.db.id_lists import fetch_raw_ids

MIN_PREFIX_LENGTH = 3
PROBED_IMAGES = 400
SCANNED_IMAGES = 8000

# The migration has these too, in SQL.
_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "ς": "σ", "ß": "ss"})
_SEPARATORS = re.compile(
    "[\x00-/:-@\\[-`{-\xbf\xd7\xf7\u060c\u061b\u061f\u0964\u2000-\u206f\u3000-\u3004\u3008-\u303f]"
)
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]")
_TERMS = re.compile(r'["“”]([^"“”]*)["“”]|([^\s"“”]+)')
_LIVE_CAPTIONS = "datasets_caption WHERE status IN ('submitted', 'approved')"
_MATCHES = "moco_words(text) @@ to_tsquery('simple', %s)"
# The same without the index. Most ASCII captions are ruled out quickly, because they lack the letters.
_CHECKED = f"""CASE WHEN octet_length(text) > length(text) OR lower(text COLLATE "C") LIKE ALL (%s)
    THEN {_MATCHES} END"""


def fold(text: str) -> str:
    """Return the text without case, accents or punctuation, and with unspaced scripts split up."""
    if text.isascii():
        return text.lower()  # FTS5 splits this itself, and imports stay fast
    text = _MARKS.sub("", unicodedata.normalize("NFKD", text)).lower().translate(_PLAIN_LETTERS)
    return _UNSPACED.sub(r" \g<0> ", _SEPARATORS.sub(" ", text))


@receiver(connection_created)
def register_fold_function(connection: Any, **_: Any) -> None:
    if connection.vendor == "sqlite":
        connection.connection.create_function("moco_fold", 1, fold, deterministic=True)


def _phrases(query: str) -> list[tuple[list[str], bool]]:
    """Each phrase's words, and whether its last one may be the start of a longer word."""
    found = [
        (_SEPARATORS.sub(" ", fold(quoted or bare)).split(), bare) for quoted, bare in _TERMS.findall(query)
    ]
    return [(words, bool(bare) and len(words[-1]) >= MIN_PREFIX_LENGTH) for words, bare in found if words]


def images_with_text(query: str) -> RawSQL:
    """Return SQL for the ids of images with a live caption that has every word and "quoted phrase"."""
    if not (phrases := _phrases(query)):
        return RawSQL("SELECT 0 AS id WHERE 1 = 0", [])
    # Folding has removed all quotes and operators, so the words cannot be taken for query syntax.
    if connection.vendor == "sqlite":
        match = _fts5_query(phrases)
        # A row's id holds its image's id, which saves a look-up for every matching caption.
        return RawSQL("SELECT rowid >> 32 AS id FROM caption_index WHERE caption_index MATCH %s", [match])
    sql = f"SELECT image_id AS id FROM {_LIVE_CAPTIONS} AND {_MATCHES}"
    if all(len(words) == 1 for words, _ in phrases):
        return RawSQL(sql, [_tsquery(phrases)])
    # The index knows no word order, and its own check of that is slow.
    any_order = _tsquery(phrases).replace("<->", "&")
    return RawSQL(f"{sql} AND {_CHECKED}", [any_order, _patterns(phrases), _tsquery(phrases)])


def first_images_with_text(query: str, start: int, wanted: int, limit: int) -> tuple[list[int], bool]:
    """Return the lowest ids from `start` up that `images_with_text` finds, and whether there are no more.

    It returns `wanted` or more if there are as many, and up to `limit` where that is as quick.
    """
    every = images_with_text(query)
    if connection.vendor == "sqlite":
        sql = f"SELECT DISTINCT id FROM ({every.sql}) WHERE id >= %s LIMIT %s"  # FTS5 goes by rowid
        ids = _sorted_ids(RawSQL(sql, [*every.params, start, limit]))
        return ids, len(ids) < limit
    # PostgreSQL's index gives all matches at once. For a common word, reading captions in order is quicker.
    phrases = _phrases(query)
    needed = math.ceil(wanted * PROBED_IMAGES / SCANNED_IMAGES)
    is_common = phrases and len(_scan(phrases, start, PROBED_IMAGES, needed)) == needed
    if is_common and len(ids := _scan(phrases, start, SCANNED_IMAGES, wanted)) == wanted:
        return ids, False
    ids = [pk for pk in _sorted_ids(every) if pk >= start]
    return ids[:limit], len(ids) <= limit


def _scan(phrases: list[tuple[list[str], bool]], start: int, images: int, limit: int) -> list[int]:
    """Search the captions of some images without the index."""
    sql = (
        f"SELECT DISTINCT image_id AS id FROM {_LIVE_CAPTIONS} AND image_id >= %s AND image_id < %s "
        f"AND {_CHECKED} ORDER BY 1 LIMIT %s"
    )
    return _sorted_ids(RawSQL(sql, [start, start + images, _patterns(phrases), _tsquery(phrases), limit]))


def _sorted_ids(select: RawSQL) -> list[int]:
    return sorted(set(fetch_raw_ids(select).tolist()))


def _patterns(phrases: list[tuple[list[str], bool]]) -> list[str]:
    return [f"%{'%'.join(words)}%" for words, _ in phrases]


def _tsquery(phrases: list[tuple[list[str], bool]]) -> str:
    terms = []
    for words, is_open in phrases:
        phrase = " <-> ".join(f"'{word}'" for word in words)
        terms.append(f"{phrase}:*" if is_open else phrase)
    return " & ".join(terms)


def _fts5_query(phrases: list[tuple[list[str], bool]]) -> str:
    terms = []
    for words, is_open in phrases:
        phrase = " ".join(words)
        terms.append(f'"{phrase}"*' if is_open else f'"{phrase}"')
    return " ".join(terms)


def best_match(query: str, texts: list[str]) -> str:
    """Return the text that holds the most phrases of the query."""
    wanted = [" ".join(words) for words, _ in _phrases(query)]
    return max(texts, key=lambda text: sum(phrase in " ".join(fold(text).split()) for phrase in wanted))
