"""Flat JSON records: JSON Lines, Hugging Face's metadata.jsonl, a list of records, or names with captions."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Any

from datasets.formats.columns import UnclearColumns, assign_roles, known_roles
from datasets.formats.json_stream import Item, json_items, json_line
from datasets.formats.json_tables import table_rows
from datasets.formats.matching import parse_name
from datasets.formats.records import Entry, ExportedImage, ReadContext, ReadError
from datasets.formats.rows import RowReader
from datasets.formats.tables import table_entries
from datasets.formats.text import numbered_lines
from datasets.formats.values import as_text, has_image_suffix, shown, split_called

_SAMPLE_RECORDS = 200


def read_json_lines(reading: ReadContext) -> Iterator[Entry]:
    def items() -> Iterator[Item]:
        for number, line in numbered_lines(reading):
            try:
                yield Item(
                    None, json_line(line.removesuffix(","), reading.limits.annotation_depth), number, True
                )
            except ReadError as error:
                reading.report(number, str(error))

    return _entries(reading, items())


def read_json_records(reading: ReadContext) -> Iterator[Entry]:
    others: list[Item] = []
    has_records = False

    def items() -> Iterator[Item]:
        nonlocal has_records
        for item in json_items(reading):
            if records := _records_in(item, reading):
                has_records = True
                yield from records
            else:
                others.append(item)

    yield from _entries(reading, items())
    if not has_records and (rows := table_rows(others)):
        yield from table_entries(reading, rows)
        return
    for item in others:
        if item.key is None:
            reading.report(item.line, _not_a_record(item))
        elif len(reading.notes) < 10:
            reading.note(f"Not read: {shown(item.key)}.")


def _records_in(item: Item, reading: ReadContext) -> list[Item]:
    """The item as records that each name their image; none if it is something else."""
    key, value = (item.key or "").strip(), item.value
    if has_image_suffix(key):
        return [item._replace(key=None, value=_named(key, value, reading))]
    if isinstance(value, dict) and (item.listed or (key.isdigit() and "image" in known_roles(list(value)))):
        return [item]
    if split_called(key) and item.listed and isinstance(value, str):
        return [item._replace(value={"file_name": value, "split": key})]
    if split_called(key) and isinstance(value, dict) and all(map(has_image_suffix, value)):
        return [item._replace(value=_named(name, said, reading)) for name, said in value.items()]
    could_be_class_list = key.isdigit() and not item.listed and not isinstance(value, dict)
    if (
        key
        and parse_name(key).stem in reading.image_stems
        and not (known_roles([key]) or could_be_class_list)
    ):
        return [item._replace(key=None, value=_named(key, value, reading))]
    return []


def _named(name: str, said: Any, reading: ReadContext) -> dict[str, Any]:
    """A bare value is a caption, unless it is a number or in a file such as labels.json."""
    if not isinstance(said, dict):
        role = next(
            iter(known_roles([PurePosixPath(reading.file.path).stem]).keys() & {"label", "split"}), ""
        )
        is_sentence = isinstance(said, str) and len(said.split()) > 3
        unnamed = "number" if isinstance(said, int | float) else "caption"
        said = {"caption" if is_sentence else role or unnamed: said}
    return {**said, "file_name": name}


def _not_a_record(item: Item) -> str:
    return f"{shown(item.value)} is not an object with an image and a caption."


def _entries(reading: ReadContext, items: Iterator[Item]) -> Iterator[Entry]:
    records = _objects(reading, items)
    sample = list(islice(records, _SAMPLE_RECORDS))
    # Records need not share their keys, so each set of keys is read as a table of its own.
    readers: dict[tuple[str, ...], RowReader | UnclearColumns] = {}
    for keys in dict.fromkeys(tuple(item.value) for item in sample):
        readers[keys] = _reader(reading, keys, sample)
    if sample and not any(isinstance(reader, RowReader) for reader in readers.values()):
        reading.headers = [as_text(key) for key in sample[0].value]
        raise ReadError(str(readers[tuple(sample[0].value)]), sample[0].line)
    for item in chain(sample, records):
        keys = tuple(item.value)
        if keys not in readers:
            readers[keys] = _reader(reading, keys, [item])
        if isinstance(reader := readers[keys], RowReader):
            yield from reader.entries(list(item.value.values()), item.line, split_called(item.key or ""))
        else:
            reading.report(item.line, f"The record {shown(item.value)} was left out. {reader}")


def _reader(reading: ReadContext, keys: tuple[str, ...], sample: list[Item]) -> RowReader | UnclearColumns:
    headers = [as_text(key) for key in keys]
    rows = [list(item.value.values()) for item in sample if tuple(item.value) == keys]
    try:
        return RowReader(reading, headers, assign_roles(headers, rows, reading.columns))
    except UnclearColumns as error:
        return error


def _objects(reading: ReadContext, items: Iterator[Item]) -> Iterator[Item]:
    for item in items:
        if isinstance(item.value, dict):
            yield item
        else:
            reading.report(item.line, _not_a_record(item))


def metadata_line(image: ExportedImage) -> str:
    """One line of an imagefolder's metadata.jsonl."""
    record: dict[str, Any] = {
        "file_name": image.name,
        "image_id": image.id,
        "captions": [each.text for each in image.captions],
    }
    return json.dumps(record) + "\n"
