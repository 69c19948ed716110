"""The rules for caption text."""

import re
import unicodedata

from django.conf import settings

from datasets.formats.values import VISIBLE
from datasets.models import Dataset
from moco_common.errors import MocoError
from moco_common.text import storable


def one_line(text: str) -> str:
    return " ".join(storable(text).split())


def clean_text(text: str, dataset: Dataset) -> str:
    """Return typed text in NFC, with line breaks only in a paragraph. Refuse it if empty or too long."""
    if dataset.has_paragraphs:
        lines = "\n".join(map(one_line, text.splitlines()))
        text = re.sub(r"\n{3,}", "\n\n", lines).strip()
    else:
        text = one_line(text)
    if not VISIBLE.search(text):
        raise MocoError("The caption is empty.")
    if len(text) > settings.MOCO_MAX_CAPTION_LENGTH:
        raise MocoError(
            f"The caption has {len(text):,} characters; the limit is {settings.MOCO_MAX_CAPTION_LENGTH:,}."
        )
    return text


def dedupe_key(text: str) -> str:
    """Return a key that is equal for captions that differ only in case, spacing or the final full stop."""
    return " ".join(unicodedata.normalize("NFC", text).lower().split()).rstrip(" .。!")
