"""A PNG file's chunks."""

import struct
from collections.abc import Iterator

HEADER_END = 33  # of the file's mark and its first chunk
COLOUR_CHUNKS = frozenset(b"gAMA cHRM sRGB iCCP cICP mDCV cLLI".split())


def png_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each chunk's name, and the whole of it with its length, name and checksum."""
    position = 8
    name = b""
    while name != b"IEND" and position + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, position)
        yield name, data[position : position + length + 12]
        position += length + 12
