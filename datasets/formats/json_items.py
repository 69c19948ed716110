"""Reads a JSON file of any size with ijson, one record at a time, with the line on which each starts."""

import re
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
_LONG_NUMBER = re.compile("[0-9]{2000}")  # ijson's C parser crashes on an integer of over 4,300 digits


class Item(NamedTuple):
    key: str | None  # of the top object; None in a top list
    value: Any
    line: int
    listed: bool  # one element of a list, not the key's whole value


def json_items(context: ReadContext) -> Generator[Item, None, None]:
    """Yield the elements of the top list, or of each list in the top object and its other values."""
    key, listed, depth = None, False, 0
    record, record_depth, record_line = None, 0, 1
    for line, events in _events_by_line(context):
        for event, value in events:
            if event in ("string", "map_key"):
                value = value.replace(_NAN, "NaN")
            elif event == "number" and not isinstance(value, int):
                value = float(value)
            if record is None:
                if event == "map_key":
                    key = value
                elif event in ("end_map", "end_array"):
                    listed, depth = False, depth - 1
                elif (event == "start_array" and not listed) or (event == "start_map" and not depth):
                    listed, depth = event == "start_array", depth + 1
                else:
                    record, record_depth, record_line = ijson.ObjectBuilder(), depth, line
            if record is not None:
                record.event(event, value)
                if value is None:
                    depth += event.startswith("start") - event.startswith("end")
                if depth > context.limits.annotation_depth:
                    raise too_deep(context, record_line)
                if depth == record_depth:
                    yield Item(key, record.value, record_line, listed)
                    record = None


def too_deep(context: ReadContext, line: int | None = None) -> ReadError:
    return ReadError(
        f"The JSON is nested deeper than the limit of {context.limits.annotation_depth} levels.", line
    )


def _events_by_line(context: ReadContext) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
    """Feed the parser a line at a time, because it does not report positions itself."""
    events, line = ijson.sendable_list(), 1
    parser = ijson.basic_parse_coro(events)
    with open_text(context) as text:
        try:
            for piece in iter(partial(text.readline, _CHUNK), ""):
                if piece.endswith(("N", "Na")):
                    piece += text.readline(2)
                if _LONG_NUMBER.search(piece):
                    raise OverflowError
                if data := piece.removesuffix("\x1a").replace("NaN", _NAN).encode():
                    parser.send(data)
                yield line, events
                events.clear()
                line += piece.endswith(("\n", "\r"))
            parser.close()
        except (ijson.JSONError, ArithmeticError, ValueError) as error:
            yield line, events  # what came before the fault still tells the file's format
            raise ReadError(f"The file is not valid JSON: {_reason(error)}", line) from None
        yield line, events


def _reason(error: Exception) -> str:
    if isinstance(error, ArithmeticError):
        return "a number is too long."
    message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
    cause, _, rest = message.replace(_NAN, "NaN").partition("\n")
    near = " ".join(rest.partition("\n")[0].split())
    if "premature EOF" in cause:
        return "it is cut short."
    return cause.rstrip(".") + (f", near {excerpt(near)}." if near else ".")
