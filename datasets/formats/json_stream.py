"""Walks a JSON file of any size one record at a time, and knows each record's line.

The standard decoder parses the records. It takes the NaN that Python writes, which stream parsers refuse.
"""

import json
import re
from collections.abc import Generator, Iterator
from typing import IO, Any, NamedTuple

from datasets.formats.records import ReadContext, ReadError
from datasets.formats.text import open_text

_CHUNK = 1 << 20
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff\x1a]")
_BEFORE_RECORD = re.compile(r"[ \t\r\n]*,[ \t\r\n]*(?=\{)")
_DECODER = json.JSONDecoder(strict=False)


class Item(NamedTuple):
    key: str | None  # of the top object; None in a top list
    value: Any
    line: int
    listed: bool  # one element of a list, not the key's whole value


def json_items(reading: ReadContext) -> Generator[Item, None, None]:
    """The elements of the top list, or of each list in the top object, and that object's other values."""
    with open_text(reading) as text:
        cursor = _Cursor(text, reading.limits.annotation_depth)
        if cursor.peek() == "[":
            yield from _elements(cursor, None)
        else:
            for _ in cursor.members("{", "}"):
                key = cursor.value(depth=1)
                if not isinstance(key, str):
                    raise cursor.invalid("a name in double quotes is missing")
                cursor.expect(":")
                if cursor.peek() == "[":
                    yield from _elements(cursor, key)
                else:
                    line = cursor.line()
                    yield Item(key, cursor.value(depth=1), line, listed=False)
        if cursor.peek():
            raise cursor.invalid("there is more text after its end")


def json_line(text: str, max_depth: int) -> Any:
    """One line of a JSON Lines file."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise _too_deep(max_depth) from None
    except ValueError as error:
        raise ReadError(f"The line is not valid JSON: {getattr(error, 'msg', error)}.") from None
    if _deeper_than(value, max_depth):
        raise _too_deep(max_depth)
    return value


def _elements(cursor: "_Cursor", key: str | None) -> Iterator[Item]:
    for _ in cursor.members("[", "]"):
        line = cursor.line()
        yield Item(key, cursor.value(depth=1 if key is None else 2), line, listed=True)


class _Cursor:
    def __init__(self, text: IO[str], max_depth: int) -> None:
        self._text, self._max_depth = text, max_depth
        self._buffer, self._position = "", 0
        self._line, self._counted_to = 1, 0

    def line(self) -> int:
        self._line += self._buffer.count("\n", self._counted_to, self._position)
        self._counted_to = self._position
        return self._line

    def peek(self) -> str:
        """The next character that is not space; empty at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._position)):
            self._position = len(self._buffer)
            if not self._read_more():
                return ""
        self._position = found.start()
        return found[0]

    def expect(self, character: str) -> None:
        if (found := self.peek()) != character:
            raise self.invalid(f"“{character}” is missing" if found else "it ends too early")
        self._position += 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stop at the start of each member of a list or object. A comma after the last one is allowed."""
        self.expect(opening)
        while self.peek() != closing:
            yield
            while comma := _BEFORE_RECORD.match(self._buffer, self._position):  # the usual case, in one step
                self._position = comma.end()
                yield
            if self.peek() != closing:
                self.expect(",")
        self.expect(closing)

    def value(self, depth: int) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
            except RecursionError:
                raise _too_deep(self._max_depth, self.line()) from None
            except json.JSONDecodeError as error:
                cut_off = error.pos > len(self._buffer) - 20 or error.msg.startswith("Unterminated")
                if cut_off and self._read_more():
                    continue
                self._position = error.pos
                reason = error.msg.removesuffix(" at").removesuffix(" starting").lower()
                raise self.invalid(reason + ", or the file is cut short" * cut_off) from None
            except ValueError:
                raise self.invalid("a number is too long") from None
            start, length = self._position, end - self._position
            # A number at the buffer's end may go on in the next chunk.
            if end > len(self._buffer) - 20 and self._read_more():
                continue
            allowed = self._max_depth - depth
            if length > 2 * allowed:
                brackets = self._buffer.count("[", start, end) + self._buffer.count("{", start, end)
                if brackets > allowed and _deeper_than(value, allowed):
                    raise _too_deep(self._max_depth, self.line())
            self._position = end
            return value

    def invalid(self, reason: str) -> ReadError:
        return ReadError(f"The file is not valid JSON: {reason}.", self.line())

    def _read_more(self) -> bool:
        # Doubling keeps one huge value from being parsed over and over.
        more = self._text.read(max(_CHUNK, len(self._buffer) - self._position))
        if more:
            self.line()
            self._buffer, self._position, self._counted_to = self._buffer[self._position :] + more, 0, 0
        return bool(more)


def _deeper_than(value: Any, depth: int) -> bool:
    if not isinstance(value, list | dict):
        return False
    children = value.values() if isinstance(value, dict) else value
    return depth <= 0 or any(_deeper_than(child, depth - 1) for child in children)


def _too_deep(limit: int, line: int | None = None) -> ReadError:
    return ReadError(f"The JSON is nested deeper than the limit of {limit} levels.", line)
