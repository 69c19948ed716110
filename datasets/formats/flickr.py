"""An image on each line: Flickr8k tokens, Flickr30k results.csv, plain lists of captions, and split lists."""

import re
from collections.abc import Iterator
from functools import partial

from datasets.formats import values
from datasets.formats.records import Entry, ReadContext, ReadError, Texts
from datasets.formats.text import numbered_lines
from datasets.formats.values import as_text, excerpt
from moco_common.images import IMAGE_SUFFIX_PATTERN

TOKEN_LINE = re.compile(r"([^\t#]{1,1000})(?:#[a-z]+)?#\d+(?:[\t ]+(.*))?$")
PIPE_HEADER = re.compile(r"image_name\s*\|\s*comment_number\s*\|\s*comment", re.IGNORECASE)
# The published file has one row without its second pipe.
_PIPE_LINE = re.compile(r"([^|]+)\|\s*\d+(?:\s*\||\s|$)(.*)")
NAMED_LINE = re.compile(
    rf"([^\t,;|]{{1,1000}}?(?:{IMAGE_SUFFIX_PATTERN}))(?::?[ \xa0]+|:?$)(.*)", re.IGNORECASE
)


def _read(context: ReadContext, pattern: re.Pattern[str], shape: str) -> Iterator[Entry]:
    for number, line in numbered_lines(context):
        if found := pattern.match(line):
            name = as_text(found[1])
            yield Entry(
                name, number, captions=Texts.of(values.caption(context, found[2], image=name, line=number))
            )
        elif not PIPE_HEADER.match(line):
            context.report(number, f"The line should be “{shape}”, not {excerpt(line)}.")


read_named_lines = partial(_read, pattern=NAMED_LINE, shape="name.jpg, a space and the caption")
read_tokens = partial(_read, pattern=TOKEN_LINE, shape="name.jpg#0, a tab and the caption")
read_pipes = partial(_read, pattern=_PIPE_LINE, shape="name.jpg| 0| caption")


def read_split_list(context: ReadContext) -> Iterator[Entry]:
    """Read a file with an image name on each line, whose own name must state the split."""
    if not values.split_of_file(context.file.path):
        raise ReadError("This is a list of images, but its name does not say train, val or test.")
    for number, line in numbered_lines(context):
        yield Entry(as_text(line), number)
