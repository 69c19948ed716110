"""Text that comes from outside: finding its encoding, and making it safe to store."""

import math
import re
import unicodedata
from collections.abc import Sequence

import charset_normalizer
from charset_normalizer.constant import IANA_SUPPORTED
from charset_normalizer.utils import iana_name

from moco_common.errors import MocoError

_UNSTORABLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\ud800-\udfff\ufeff]")
_MAX_CHAOS = 1.0  # the library's default of 0.2 refuses short Western captions such as "5€ ½ °C ©"


def storable(text: str) -> str:
    """Return the text in NFC, without the characters that a database refuses."""
    return unicodedata.normalize("NFC", _UNSTORABLE.sub("", text))


def detect_encoding(data: bytes, named: str = "") -> str | None:
    """Return the name of the Unicode encoding that fits `data`, else Windows-1252 if that fits, else None.

    A `named` encoding takes the place of Windows-1252, and is accepted however odd its text looks.
    """
    # Almost any bytes are valid UTF-16, so without a byte order mark it is offered only for its many NULs.
    unmarked = ["utf_16_le", "utf_16_be"] if data.count(0) > len(data) / 8 else ["utf_8"]
    tried = [*unmarked, "utf_16", "utf_32", named or "cp1252"]
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=tried, threshold=math.inf, preemptive_behaviour=False
    )
    fitting = [
        match.encoding
        for match in matches
        if named or is_unicode(match.encoding) or match.chaos <= _MAX_CHAOS
    ]
    return min(fitting, key=lambda name: not is_unicode(name), default=None)


def is_unicode(encoding: str) -> bool:
    return encoding.startswith("utf")


def encoding_name(name: str) -> str:
    """Return the standard spelling of an encoding that a user typed. Raise MocoError if it is unknown."""
    if (standard := iana_name(name.strip(), strict=False)) not in IANA_SUPPORTED:
        raise MocoError(f"There is no encoding {name!r}. Use a name such as windows-1250 or shift_jis.")
    return standard


def first_few(names: Sequence[str], count: int) -> str:
    """Join the first `count` names with commas, and end in "…" if there are more."""
    shown = list(names[:count])
    if len(names) > count:
        shown.append("…")
    return ", ".join(shown)
