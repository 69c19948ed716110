"""Flat JSON records: JSON Lines, Hugging Face's metadata.jsonl, a list of records, or names with captions."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Any

from datasets.formats.caption_kinds import exported_column
from datasets.formats.columns import AmbiguousColumnsError, assign_roles, known_roles
from datasets.formats.json_items import Item, json_items, too_deep
from datasets.formats.language import reads_as_sentences
from datasets.formats.matching import parse_name
from datasets.formats.records import Entry, ExportedImage, ReadContext, ReadError
from datasets.formats.rows import RowReader
from datasets.formats.tables import Row, table_entries
from datasets.formats.text import numbered_lines
from datasets.formats.values import as_text, excerpt, has_image_suffix, has_video_suffix, parse_split

_SAMPLE_RECORDS = 200


def read_json_lines(context: ReadContext) -> Iterator[Entry]:
    return record_entries(context, _lines(context))


def json_objects(context: ReadContext, record_keys: Collection[str]) -> Iterator[tuple[dict[str, Any], int]]:
    """Yield each object of a JSON list or of JSON Lines, with its line. Anything else is reported.

    A file of one line is a record if it has one of `record_keys`. Otherwise it holds a list of them.
    """
    with closing(numbered_lines(context)) as lines:
        start = [text for _, text in islice(lines, 2)]
    are_lines = bool(start) and all(text.startswith("{") and text.rstrip(",").endswith("}") for text in start)
    if are_lines and len(start) == 1:
        with closing(json_items(context)) as items:
            are_lines = any(item.key in record_keys for item in islice(items, _SAMPLE_RECORDS))
    for item in _objects(context, _lines(context) if are_lines else json_items(context)):
        yield item.value, item.line


def _lines(context: ReadContext) -> Iterator[Item]:
    for number, line in numbered_lines(context):
        try:
            yield Item(None, _parse_line(context, line.removesuffix(",")), number, True)
        except ReadError as error:
            context.report(number, str(error))


def _parse_line(context: ReadContext, text: str) -> Any:
    try:
        value = json.loads(text, strict=False)
    except RecursionError:
        raise too_deep(context) from None
    except ValueError as error:
        raise ReadError(f"The line is not valid JSON: {getattr(error, 'msg', error)}.") from None
    if deeper_than(value, context.limits.annotation_depth):
        raise too_deep(context)
    return value


def deeper_than(value: Any, depth: int) -> bool:
    if not isinstance(value, list | dict):
        return False
    children = value.values() if isinstance(value, dict) else value
    return depth <= 0 or any(deeper_than(child, depth - 1) for child in children)


def read_json_records(context: ReadContext) -> Iterator[Entry]:
    others: list[Item] = []
    has_records = False

    def items() -> Iterator[Item]:
        nonlocal has_records
        for item in json_items(context):
            if records := _records_in(item, context):
                has_records = True
                yield from records
            else:
                others.append(item)

    yield from record_entries(context, items())
    if not has_records and (rows := table_rows(others)):
        yield from table_entries(context, rows)
        return
    for item in others:
        if item.key is None:
            context.report(item.line, _not_a_record(item))
        elif item.listed or reads_as_sentences([item.value]):
            context.report_once(f"Not taken: {excerpt(item.key)}.")
        elif len(context.notes) < 10:  # such as the file's version
            context.note(f"Not read: {excerpt(item.key)}.")


def _records_in(item: Item, context: ReadContext) -> list[Item]:
    """The item as records that each name their image; none if it is something else."""
    key = (item.key or "").strip()
    value = item.value
    if has_image_suffix(key) or has_video_suffix(key):
        return [item._replace(key=None, value=_named(key, value, context))]
    if isinstance(value, dict) and (item.listed or (key.isdigit() and "image" in known_roles(list(value)))):
        return [item]
    if parse_split(key) and item.listed and isinstance(value, str):
        return [item._replace(value={"file_name": value, "split": key})]
    if parse_split(key) and isinstance(value, dict) and all(map(has_image_suffix, value)):
        return [item._replace(value=_named(name, said, context)) for name, said in value.items()]
    could_be_class_list = key.isdigit() and not item.listed and not isinstance(value, dict)
    if (
        key
        and parse_name(key).stem in context.image_stems
        and not (known_roles([key]) or could_be_class_list)
    ):
        return [item._replace(key=None, value=_named(key, value, context))]
    return []


def _named(name: str, said: Any, context: ReadContext) -> dict[str, Any]:
    """A bare value is a caption, unless it is a number or in a file such as labels.json."""
    if not isinstance(said, dict):
        role = next(
            iter(known_roles([PurePosixPath(context.file.path).stem]).keys() & {"label", "split"}), ""
        )
        is_sentence = isinstance(said, str) and reads_as_sentences([said])
        unnamed = "id" if isinstance(said, int | float) else "text"
        said = {"text" if is_sentence else role or unnamed: said}
    return {**said, "file_name": name}


def _not_a_record(item: Item) -> str:
    return f"{excerpt(item.value)} is not an object with an image and a caption."


def record_entries(context: ReadContext, items: Iterator[Item]) -> Iterator[Entry]:
    """Read flat records as the rows of a table."""
    records = _objects(context, items)
    sample = list(islice(records, _SAMPLE_RECORDS))
    # Records need not share their keys, so each set of keys is read as a table of its own.
    readers: dict[tuple[str, ...], RowReader | AmbiguousColumnsError] = {}
    for keys in dict.fromkeys(tuple(item.value) for item in sample):
        readers[keys] = _reader(context, keys, sample)
    if sample and not any(isinstance(reader, RowReader) for reader in readers.values()):
        context.headers = [as_text(key) for key in sample[0].value]
        raise ReadError(str(readers[tuple(sample[0].value)]), sample[0].line)
    for item in chain(sample, records):
        keys = tuple(item.value)
        if keys not in readers:
            readers[keys] = _reader(context, keys, [item])
        if isinstance(reader := readers[keys], RowReader):
            yield from reader.entries(list(item.value.values()), item.line, parse_split(item.key or ""))
        else:
            context.report(item.line, f"The record {excerpt(item.value)} was left out. {reader}")


def _reader(
    context: ReadContext, keys: tuple[str, ...], sample: list[Item]
) -> RowReader | AmbiguousColumnsError:
    headers = [as_text(key) for key in keys]
    rows = [list(item.value.values()) for item in sample if tuple(item.value) == keys]
    try:
        return RowReader(context, headers, assign_roles(headers, rows, context.columns, context.destination))
    except AmbiguousColumnsError as error:
        return error


def _objects(context: ReadContext, items: Iterator[Item]) -> Iterator[Item]:
    for item in items:
        if isinstance(item.value, dict):
            yield item
        else:
            context.report(item.line, _not_a_record(item))


def image_record(image: ExportedImage) -> dict[str, Any]:
    """Return the image's row in an imagefolder or a Parquet table.

    Its metadata is JSON text, because Hugging Face needs each column to have one type in every split.
    """
    return {
        "file_name": image.name,
        "image_id": image.id,
        "captions": [caption.text for caption in image.captions],
        "origins": [caption.origin for caption in image.captions],
        "annotators": [caption.annotator for caption in image.captions],
        "metadata": json.dumps(image.fields),
        **{
            exported_column(slug): [caption.text for caption in own]
            for slug, own in image.other_captions.items()
        },
    }


def table_rows(items: list[Item]) -> list[Row]:
    """Return the rows of the table that the items form, header first, or [] if they form none."""
    rows = [(item.line, item.value) for item in items if item.key in (None, "data")]
    if rows and all(isinstance(cells, list) for _, cells in rows):
        header = [item for item in items if item.key == "columns"]
        return [(header[0].line, [item.value for item in header]), *rows] if header else rows
    return _from_columns(items)


def _from_columns(items: list[Item]) -> list[Row]:
    columns: dict[str, dict[str, Any]] = defaultdict(dict)  # each column's cells, by the name of their row
    for key, value, _, listed in items:
        if key and listed:
            columns[key][str(len(columns[key]))] = value
        elif key and isinstance(value, dict):
            columns[key] = value
    if len(columns) < 2 or "image" not in known_roles(list(columns)):
        return []
    first, *others = columns.values()
    if any(other.keys() != first.keys() for other in others):
        raise ReadError("The columns do not have the same rows, so none can be paired with another.")
    line = items[0].line  # a row is spread over the whole file
    return [(line, list(columns)), *((line, [column[row] for column in columns.values()]) for row in first)]
