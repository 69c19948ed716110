"""Parquet tables, with or without images inside, as Hugging Face's `datasets` writes them."""

import hashlib
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import PurePosixPath
from typing import IO, Any

from datasets.formats.caption_kinds import exported_column
from datasets.formats.columns import known_roles
from datasets.formats.json_items import Item
from datasets.formats.json_records import image_record, record_entries
from datasets.formats.records import Entry, ExportedImage, Head, Limits, ReadContext, ReadError, SourceFile
from datasets.formats.sources import over_limit, relative_name
from datasets.formats.values import as_text, has_image_suffix, without_suffix
from moco_common.images import image_suffix

_BATCH_ROWS = 64
_GROUP_BYTES = 32_000_000
# A table may unpack to this many times its size, or to the floor if that is more.
_MAX_EXPANSION = 200
_EXPANSION_FLOOR = 32_000_000
# What even an empty row or value costs.
_ROW_BYTES = 200
_VALUE_BYTES = 8


def matches(head: Head) -> bool:
    return head.data.startswith(b"PAR1")


@contextmanager
def _opened(file: SourceFile, limits: Limits) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        with file.open() as stream:
            table = pyarrow.parquet.ParquetFile(stream)
            sizes = [table.metadata.row_group(group).total_byte_size for group in range(table.num_row_groups)]
            for size, limit in (
                (sum(sizes), limits.archive_bytes),
                (max(sizes, default=0), limits.annotation_bytes),
            ):
                if size > limit:
                    raise ReadError(
                        f"The table, or one of its row groups, unpacks to {over_limit(size, limit)}"
                    )
            yield table
    except (pyarrow.ArrowException, ValueError, OverflowError) as error:
        raise ReadError(f"The file is not a readable Parquet table: {error}") from error


def _check_expansion(file: SourceFile, limits: Limits, table: Any, columns: Sequence[str]) -> None:
    """Refuse a small file that holds a huge table. The sizes that it states count a repeated value once."""
    import pyarrow.parquet

    limit = max(_EXPANSION_FLOOR, file.size * _MAX_EXPANSION)
    metadata = table.metadata
    chunks = [
        metadata.row_group(group).column(column)
        for group in range(metadata.num_row_groups)
        for column in range(metadata.num_columns)
    ]
    stated = sum(chunk.total_uncompressed_size + chunk.num_values * _VALUE_BYTES for chunk in chunks)
    size = stated + metadata.num_rows * _ROW_BYTES
    if size <= limit:
        texts = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
        # Arrow can read any other text without repeating it.
        deltas = {
            chunk.path_in_schema for chunk in chunks if any("DELTA" in name for name in chunk.encodings)
        }
        with file.open() as stream:
            compact = pyarrow.parquet.ParquetFile(stream, read_dictionary=list(texts - deltas))
            size = 0
            for batch in compact.iter_batches(_BATCH_ROWS if texts & deltas else 1000, columns=columns):
                size += sum(map(_expanded_size, batch.columns))
                if size > limit:
                    break
    if size > limit:
        raise ReadError(
            f"The table repeats its values so often that it unpacks to at least {over_limit(size, limit)} "
            f"That is the most for a Parquet file of {file.size:,} bytes."
        )


def _expanded_size(array: Any) -> int:
    """Return the bytes that an array's values take once each repeat is written out."""
    import pyarrow.compute

    kind = array.type
    if pyarrow.types.is_dictionary(kind) and not pyarrow.types.is_primitive(kind.value_type):
        lengths = pyarrow.compute.binary_length(array.dictionary).take(array.indices)
        return pyarrow.compute.sum(lengths).as_py() or 0
    if pyarrow.types.is_struct(kind):
        return sum(map(_expanded_size, array.flatten()))
    if pyarrow.types.is_nested(kind):
        return _expanded_size(array.values)
    return array.nbytes


def _image_columns(table: Any) -> list[str]:
    """Return the columns that hold bytes, alone or beside a path."""
    kinds = {column.name: str(column.type) for column in table.schema_arrow}
    return [name for name, kind in kinds.items() if "binary" in kind and "list<" not in kind]


def _bytes_in(cell: Any) -> bytes:
    data = cell.get("bytes") if isinstance(cell, dict) else cell
    return data if isinstance(data, bytes) else b""


def embedded_images(
    file: SourceFile, limits: Limits, taken: dict[str, bytes]
) -> tuple[list[SourceFile], list[str]]:
    """Return the images in a table as files, and each row's image's name, which is empty if it has none.

    `taken` has the digest of each name given so far. Rows with equal bytes share a name, and no others do.
    """
    files = []
    names = list[str]()
    with _opened(file, limits) as table:
        if not (columns := _image_columns(table)):
            return [], []
        headers = table.schema_arrow.names
        named = [headers[at] for at in known_roles(headers).get("image", []) if headers[at] not in columns]

        _check_expansion(file, limits, table, [columns[0], *named])

        @lru_cache(1)
        def group_of(number: int) -> Any:
            with _opened(file, limits) as again:
                return again.read_row_group(number, columns[:1]).column(0)

        def open_image(group: int, row: int) -> IO[bytes]:
            return io.BytesIO(_bytes_in(group_of(group)[row].as_py()))

        for group in range(table.num_row_groups):
            batches = table.iter_batches(_BATCH_ROWS, [group], [columns[0], *named])
            for row, record in enumerate(record for batch in batches for record in batch.to_pylist()):
                cell = record.pop(columns[0])
                if not (data := _bytes_in(cell)):
                    names.append("")
                    continue
                stated = [*record.values(), cell.get("path") if isinstance(cell, dict) else None]
                numbered = f"{without_suffix(PurePosixPath(file.path).name)}/{len(names)}{image_suffix(data)}"
                digest = hashlib.sha256(data).digest()
                wanted = (*_usable_names(stated), numbered, digest.hex() + image_suffix(data))
                names.append(next(name for name in wanted if taken.get(name, digest) == digest))
                if names[-1] not in taken:
                    taken[names[-1]] = digest
                    files.append(SourceFile(names[-1], len(data), partial(open_image, group, row)))
    return files, names


def _usable_names(stated: Sequence[object]) -> Iterator[str]:
    for name in map(as_text, stated):
        if has_image_suffix(name):
            try:
                yield relative_name(name if "://" not in name else name.rpartition("/")[2])
            except ReadError:  # a path on the machine that made the table
                yield name.replace("\\", "/").rpartition("/")[2][-200:]


def read(context: ReadContext) -> Iterator[Entry]:
    with _opened(context.file, context.limits) as table:
        images = _image_columns(table)
        class_names = _class_names(table)
        if len(images) > 1:
            context.report(None, f"Only the images in {images[0]!r} were taken, not those in {images[1]!r}.")
        has_images = any(context.image_names)
        columns = [name for name in table.schema_arrow.names if not (has_images and name in images)]
        if has_images:
            columns = [name for name in columns if "image" not in known_roles([name])]
        if not columns:
            yield from (Entry(name, number) for number, name in enumerate(context.image_names, 1) if name)
            return

        _check_expansion(context.file, context.limits, table, columns)

        def items() -> Iterator[Item]:
            records = (
                record for batch in table.iter_batches(1000, columns=columns) for record in batch.to_pylist()
            )
            for number, record in enumerate(records):
                for key, names in class_names.items():
                    if isinstance(code := record.get(key), int):
                        record[key] = names[code] if 0 <= code < len(names) else None
                if has_images:
                    record["file_name"] = context.image_names[number]
                yield Item(None, {key: _plain(value) for key, value in record.items()}, number + 1, True)

        yield from record_entries(context, items())


def _plain(value: Any) -> Any:
    """Turn dates, decimals and the like into text."""
    return value if isinstance(value, str | int | float | list | dict | bytes | None) else str(value)


def _class_names(table: Any) -> dict[str, list[str]]:
    """Return the names of the classes that each column numbers, from Hugging Face's metadata."""
    try:
        features = json.loads(table.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        return {
            key: list(own["names"])
            for key, own in features.items()
            if isinstance(own, dict) and "names" in own
        }
    except (TypeError, LookupError, ValueError, AttributeError):
        return {}


class TableWriter:
    """Writes images and their captions to a file, with the features that Hugging Face's `datasets` reads."""

    def __init__(self, file: IO[bytes], other_kinds: Iterable[str] = ()) -> None:
        import pyarrow.parquet

        text = pyarrow.string()
        number = pyarrow.int64()
        columns = {
            "image": pyarrow.struct({"bytes": pyarrow.binary(), "path": text}),
            "file_name": text,
            "image_id": number,
            "captions": pyarrow.list_(text),
            "origins": pyarrow.list_(text),
            "annotators": pyarrow.list_(number),
            "metadata": text,
            **{exported_column(slug): pyarrow.list_(text) for slug in other_kinds},
        }
        features = json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})
        self._writer = pyarrow.parquet.ParquetWriter(file, pyarrow.schema(columns, {"huggingface": features}))
        self._rows: list[dict[str, Any]] = []
        self._size = 0

    def add(self, image: ExportedImage, data: bytes) -> None:
        self._rows.append({"image": {"bytes": data, "path": image.name}, **image_record(image)})
        self._size += len(data)
        if self._size > _GROUP_BYTES:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._writer.close()

    def _flush(self) -> None:
        import pyarrow

        if self._rows:
            self._writer.write_table(pyarrow.Table.from_pylist(self._rows, self._writer.schema))
        self._rows = []
        self._size = 0
