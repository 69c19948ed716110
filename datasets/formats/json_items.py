"""Reads a JSON file of any size with ijson, one record at a time, with the line on which each starts."""

from collections.abc import Generator, Iterator
from functools import partial
from typing import Any, NamedTuple

import ijson

from datasets.formats.records import ReadContext, ReadError
from datasets.formats.text import open_text
from datasets.formats.values import excerpt

_CHUNK = 1 << 16
# Python writes a missing value as NaN, which ijson refuses. It parses this number instead, which is not
# finite either, and a string that held the letters gets them back.
_NAN = "9.0e9090909"
_LONG_NUMBER = b"0" * 2000  # ijson's C parser crashes on an integer of over 4,300 digits
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


class Item(NamedTuple):
    key: str | None  # of the top object; None in a top list
    value: Any
    line: int
    listed: bool  # one element of a list, not the key's whole value


def json_items(context: ReadContext) -> Generator[Item, None, None]:
    """Yield the elements of the top list, or of each list in the top object and its other values."""
    key = None
    listed = False
    depth = 0
    # The record is built here, because ijson's own builder would double the time that reading takes.
    inner: Any = None  # the object or list that is being filled, if any
    outer: list[tuple[Any, Any]] = []  # what holds it, and under which name
    name = None
    record_line = 1
    for line, events, has_nan in _events_by_line(context):
        for event, value in events:
            if event == "map_key":
                name = value.replace(_NAN, "NaN") if has_nan else value
                if inner is None:
                    key = name
                continue
            if event == "string":
                if has_nan:
                    value = value.replace(_NAN, "NaN")
            elif event == "number":
                if type(value) is not int:
                    value = float(value)
            elif event in ("start_map", "start_array"):
                if inner is None:
                    if not (listed if event == "start_array" else depth):
                        listed = event == "start_array"
                        depth = depth + 1
                        continue
                    record_line = line
                outer.append((inner, name))
                inner = {} if event == "start_map" else []
                if depth + len(outer) > context.limits.annotation_depth:
                    raise too_deep(context, record_line)
                continue
            elif event in ("end_map", "end_array"):
                if inner is None:
                    listed = False
                    depth = depth - 1
                    continue
                value = inner
                inner, name = outer.pop()
            if type(inner) is dict:
                inner[name] = value
            elif inner is not None:
                inner.append(value)
            else:
                yield Item(key, value, record_line if event.startswith("end") else line, listed)


def too_deep(context: ReadContext, line: int | None = None) -> ReadError:
    return ReadError(
        f"The JSON is nested deeper than the limit of {context.limits.annotation_depth} levels.", line
    )


def _events_by_line(context: ReadContext) -> Iterator[tuple[int, list[tuple[str, Any]], bool]]:
    """Yield each line's number, its events, and whether a NaN has been replaced so far.

    The parser is fed a line at a time, because it does not report positions itself.
    """
    events = ijson.sendable_list()
    line = 1
    has_nan = False
    parser = ijson.basic_parse_coro(events)
    with open_text(context) as text:
        try:
            for piece in iter(partial(text.readline, _CHUNK), ""):
                if piece.endswith(("N", "Na")):
                    piece += text.readline(2)
                data = piece.removesuffix("\x1a").replace("NaN", _NAN).encode()
                has_nan = has_nan or "NaN" in piece
                if _LONG_NUMBER in data.translate(_DIGITS_AS_ZERO):
                    raise OverflowError
                if data:
                    parser.send(data)
                yield line, events, has_nan
                events.clear()
                line += piece.endswith(("\n", "\r"))
            parser.close()
        except (ijson.JSONError, ArithmeticError, ValueError) as error:
            yield line, events, has_nan  # what came before the fault still tells the file's format
            raise ReadError(f"The file is not valid JSON: {_reason(error)}", line) from None
        yield line, events, has_nan


def _reason(error: Exception) -> str:
    if isinstance(error, ArithmeticError):
        return "a number is too long."
    message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
    cause, _, rest = message.replace(_NAN, "NaN").partition("\n")
    near = " ".join(rest.partition("\n")[0].split())
    if "premature EOF" in cause:
        return "it is cut short."
    return cause.rstrip(".") + (f", near {excerpt(near)}." if near else ".")
