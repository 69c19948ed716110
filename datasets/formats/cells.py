"""Reads the values in one cell of a table, which may spell a list or say that it is empty."""

import ast
import json
import re
import warnings
from contextlib import suppress

MISSING = frozenset(["nan", "NaN", "NULL", "null", "None", "NA", "N/A", "<NA>", "\\N", "[]"])
_STRING = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
# NumPy leaves the commas out, and Python would join such strings into one.
_PYTHON_LIST = re.compile(rf"\[(?:(?:{_STRING})[,\s]*)+\]")


def values_in(cell: object) -> list[object]:
    if isinstance(cell, str):
        if cell.strip() in MISSING:
            return []
        cell = _parsed(cell.strip())
    if isinstance(cell, dict) and isinstance(cell.get("text"), list):  # Label Studio's flat exports
        cell = cell["text"]
    return cell if isinstance(cell, list) else [cell]


def numbers_in(cell: object) -> list[object]:
    """Return the items of a list, or of a text such as "[10, 20, 30, 40]"."""
    if isinstance(cell, str):
        return list(re.findall(r"[^\s,;()\[\]]+", cell))
    return cell if isinstance(cell, list) else []


def _parsed(text: str) -> object:
    """Return the list that the text spells, or else the text."""
    if text.startswith(('["', '[{"', '{"text"')):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    if _PYTHON_LIST.fullmatch(text):
        with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
            return [ast.literal_eval(string) for string in re.findall(_STRING, text)]
    return text
