"""Caption search on the database's own index, which the database keeps up to date whoever writes a row.

SQLite has an FTS5 table filled by triggers, and PostgreSQL a GIN index. Both hold text in the form that
`fold` gives it. The migration named `text_index` makes them.
"""

import re
import unicodedata
from typing import Any

from django.db import connection
from django.db.backends.signals import connection_created
from django.db.models.expressions import RawSQL
from django.dispatch import receiver

MIN_PREFIX_LENGTH = 3

# The migration has these too, in SQL.
_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "ς": "σ", "ß": "ss"})
_SEPARATORS = re.compile(
    "[\x00-/:-@\\[-`{-\xbf\xd7\xf7\u060c\u061b\u061f\u0964\u2000-\u206f\u3000-\u3004\u3008-\u303f]"
)
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]")
_TERMS = re.compile(r'["“”]([^"“”]*)["“”]|([^\s"“”]+)')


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
        match = " ".join(f'"{" ".join(words)}"{"*" * is_open}' for words, is_open in phrases)
        # A row's id holds its image's id, which saves a look-up for every matching caption.
        return RawSQL("SELECT rowid >> 32 AS id FROM caption_index WHERE caption_index MATCH %s", [match])
    match = " & ".join(
        " <-> ".join(f"'{word}'" for word in words) + ":*" * is_open for words, is_open in phrases
    )
    return RawSQL(
        "SELECT image_id AS id FROM datasets_caption WHERE status IN ('submitted', 'approved') "
        "AND moco_words(text) @@ to_tsquery('simple', %s)",
        [match],
    )


def best_match(query: str, texts: list[str]) -> str:
    """Return the text that holds the most phrases of the query."""
    wanted = [" ".join(words) for words, _ in _phrases(query)]
    return max(texts, key=lambda text: sum(phrase in " ".join(fold(text).split()) for phrase in wanted))
