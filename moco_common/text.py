"""Text that comes from outside: decoding it, and making it safe to store."""

import re
import unicodedata

_UNSTORABLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\ud800-\udfff\ufeff]")


def storable(text: str) -> str:
    """Without the characters that a database refuses, and in NFC."""
    return unicodedata.normalize("NFC", _UNSTORABLE.sub("", text))
