"""An image on each line: Flickr8k tokens, Flickr30k results.csv, plain lists of captions, and split lists."""

import re
from collections.abc import Iterator

from datasets.formats import values
from datasets.formats.records import Entry, ReadContext, ReadError, Texts
from datasets.formats.text import numbered_lines
from datasets.formats.values import as_text, excerpt
from moco_common.images import IMAGE_SUFFIX_PATTERN

TOKEN_LINE = re.compile(r"([^\t#]{1,1000})#\d+(?:[\t ]+(.*))?$")
PIPE_HEADER = re.compile(r"image_name\s*\|\s*comment_number\s*\|\s*comment", re.IGNORECASE)
# The published file has one row without its second pipe.
_PIPE_LINE = re.compile(r"([^|]+)\|\s*\d+(?:\s*\||\s|$)(.*)")
NAMED_LINE = re.compile(
    rf"([^\t,;|]{{1,1000}}?(?:{IMAGE_SUFFIX_PATTERN}))(?::?[ \xa0]+|:?$)(.*)", re.IGNORECASE
)


def read_named_lines(context: ReadContext) -> Iterator[Entry]:
    return _read(context, NAMED_LINE, "name.jpg, a space and the caption")


def read_tokens(context: ReadContext) -> Iterator[Entry]:
    return _read(context, TOKEN_LINE, "name.jpg#0, a tab and the caption")


def read_pipes(context: ReadContext) -> Iterator[Entry]:
    return _read(context, _PIPE_LINE, "name.jpg| 0| caption")


def _read(context: ReadContext, pattern: re.Pattern[str], shape: str) -> Iterator[Entry]:
    for number, line in numbered_lines(context):
        if found := pattern.match(line):
            name = as_text(found[1])
            yield Entry(
                name, number, captions=Texts.of(values.caption(context, found[2], image=name, line=number))
            )
        elif not PIPE_HEADER.match(line):
            context.report(number, f"The line should be “{shape}”, not {excerpt(line)}.")


def read_split_list(context: ReadContext) -> Iterator[Entry]:
    """A name on each line. The split is in the list's own name, as in Pascal VOC and YOLO too."""
    if not values.split_of_file(context.file.path):
        raise ReadError("This is a list of images, but its name does not say train, val or test.")
    for number, line in numbered_lines(context):
        yield Entry(as_text(line), number)
