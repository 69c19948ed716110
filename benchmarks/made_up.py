"""Fills PostgreSQL with a very large made-up dataset, by SQL and COPY. There are no image files."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from django.db import connection, models

from benchmarks.workload import SLUG, WORDS
from captioning.ml.encoders.vectors import l2_normalize
from datasets.core.services import create_dataset
from datasets.models import (
    Attribute,
    Caption,
    Claim,
    Dataset,
    Image,
    Label,
    Origin,
    ReviewDay,
    Suggestion,
    User,
    WorkDay,
)

PEOPLE, BLOCK = 20, 10_000
UNCAPTIONED_SHARE = 0.02  # These come on top, and last, as the newest images would.


def clustered(numbers: np.ndarray, width: int, total: int, seed: int = 0) -> np.ndarray:
    """Return unit vectors that fall into 50 topics, and those into scenes of about 50 images each.

    As in a real encoder, they share a common direction, and a few directions hold most of the variance.
    """
    fixed = np.random.default_rng(width)
    axes = np.linalg.qr(fixed.standard_normal((width, width)))[0] / np.sqrt(np.arange(width) + 10)
    common, topics = fixed.standard_normal(width), fixed.standard_normal((50, width), np.float32)
    scene_of = numbers * 7919 % max(50, total // 50)
    scenes = fixed.standard_normal((2, 200, width), np.float32)
    scene = (scenes[0, scene_of % 199] + scenes[1, scene_of // 199 % 200]) / 2**0.5
    own = np.random.default_rng([seed, int(numbers[0])]).standard_normal((len(numbers), width), np.float32)
    return l2_normalize(
        (common + topics[scene_of % 50] + scene + 0.8 * own).astype(np.float32) @ axes.T.astype(np.float32)
    )


def _run(sql: str) -> list[tuple]:
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall() if cursor.description else []


def _insert(model: type[models.Model], source: str, /, **values: str) -> None:
    """Insert a row for each of the SQL `source`. Fields that have no SQL in `values` get their defaults."""
    columns, defaults = {}, []
    for field in model._meta.concrete_fields:
        if field.attname in values:
            columns[field.column] = values[field.attname].replace("%", "%%")
        elif isinstance(field, models.DateTimeField) and not field.null:
            columns[field.column] = "now()"
        elif not (field.primary_key or field.null or field.has_db_default() or field.generated):
            columns[field.column] = "%s"
            defaults.append(field.get_db_prep_save(field.get_default(), connection))
    names = ", ".join(map(connection.ops.quote_name, columns))
    select = f"SELECT {', '.join(columns.values())} FROM {source.replace('%', '%%')}"
    with connection.cursor() as cursor, _without_indexes(model):
        cursor.execute(f"INSERT INTO {model._meta.db_table} ({names}) {select}", defaults)


@contextmanager
def _without_indexes(model: type[models.Model]) -> Iterator[None]:
    """Building an index once is much quicker than adding to it row by row."""
    table = model._meta.db_table
    indexes = _run(
        "SELECT indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index "
        f"WHERE indrelid = '{table}'::regclass AND NOT indisunique"
    )
    for name, _ in indexes:
        _run(f"DROP INDEX {name}")
    yield
    for _, definition in indexes:
        _run(definition)


def _pick(choices: list[str], chance: str = "random()") -> str:
    return f"(ARRAY{choices!r})[1 + floor({chance} * {len(choices)})::int]"


def fill(captioned: int, widths: dict[str, int]) -> None:
    """Make the dataset, with five captions for each of `captioned` images and a vector from each encoder."""
    total = round(captioned * (1 + UNCAPTIONED_SHARE))
    dataset = create_dataset(name=SLUG)
    dataset.members.set(User.objects.create(username=f"person{number}") for number in range(PEOPLE))
    _run("SET session_replication_role = replica; SET maintenance_work_mem = '512MB'; SELECT setseed(0)")
    has_captions = f"(n <= {captioned})::int"
    _insert(
        Image,
        f"generate_series(1, {total}) n",
        dataset_id=str(dataset.pk),
        name="'flight-' || n / 1000 || '/' || lpad(n::text, 7, '0') || '.jpg'",
        sha256="lpad(n::text, 64, '0')",
        width="CASE WHEN n % 5000 = 0 THEN 4000 ELSE 640 END",
        height="CASE WHEN n % 7 = 0 THEN 640 ELSE 480 END",
        split=f"CASE WHEN n > {captioned} THEN 'unassigned' WHEN n % 10 = 0 THEN 'test' ELSE 'train' END",
        excluded="n % 9001 = 0",
        batch_id="1 + n / 50000",
        caption_count=f"5 * {has_captions}",
        free_slots=f"5 - 5 * {has_captions}",
    )
    words = " || ' ' || ".join(_pick(slot.split()) for slot in WORDS)
    # Rare words, as in real captions: the nth is used about 1/n as often as the first.
    rare = "' by site' || floor(exp(random() * 9))::int || 'x'"
    origin = _pick([Origin.TYPED.value, Origin.ACCEPTED.value, Origin.EDITED.value])
    is_by_people = f"n >= {captioned}"  # The first fifth was imported.
    _insert(
        Caption,
        f"generate_series(0, {5 * captioned - 1}) n",
        image_id="1 + n / 5",
        text=f"{words} || {rare} || repeat(' there', floor(-ln(1 - random()))::int)",
        status="CASE WHEN n % 20011 = 0 THEN 'returned' WHEN n % 4 = 0 THEN 'approved' ELSE 'submitted' END",
        origin=f"CASE WHEN {is_by_people} THEN {origin} ELSE 'imported' END",
        author_id=f"CASE WHEN {is_by_people} THEN {dataset.members.earliest('id').pk} + n % {PEOPLE} END",
        seconds=f"CASE WHEN {is_by_people} THEN 5 + 20 * random() END",
        created_at=f"now() - (1 - n / {5.0 * captioned}) * interval '200 days'",
    )
    _insert(
        Label, f"generate_series(1, {total}) n", image_id="n", name="'class ' || floor(exp(random() * 5))"
    )
    _insert(
        Attribute, f"generate_series(1, {total}) n", image_id="n", name="'flight'", value="(n / 1000)::text"
    )
    _insert(Attribute, f"generate_series(1, {total}, 3) n", image_id="n", name="'tag'", value="'daylight'")
    uncaptioned = f"generate_series({captioned + 1}, {total}) n"
    _insert(Suggestion, uncaptioned, image_id="n", rank="0", text=words, model="'made up'")
    _insert(
        WorkDay,
        "(SELECT author_id, created_at::date AS day, count(*), sum(seconds) "
        "FROM datasets_caption WHERE author_id IS NOT NULL GROUP BY 1, 2) days",
        dataset_id=str(dataset.pk),
        user_id="author_id",
        day="day",
        captions="count",
        seconds="sum",
    )
    _insert(
        ReviewDay,
        WorkDay._meta.db_table,
        dataset_id="dataset_id",
        user_id="user_id",
        day="day",
        approvals="captions / 4",
        reviews="captions / 4",
    )
    add_claims(dataset, 5 * captioned)
    for encoder, width in widths.items():
        for first in range(1, total + 1, BLOCK):
            numbers = np.arange(first, min(first + BLOCK, total + 1))
            _copy_vectors(encoder, numbers, clustered(numbers, width, total))
    _run("RESET session_replication_role")


def add_claims(dataset: Dataset, captions: int) -> None:
    """Give the latest tenth of the captions the claims that they were written under."""
    _insert(
        Claim,
        f"datasets_caption WHERE id > {captions * 9 // 10} ORDER BY id",
        dataset_id=str(dataset.pk),
        image_id="image_id",
        user_id="author_id",
        caption_id="id",
        state="'submitted'",
        answer="text",
        created_at="created_at",
    )


def _copy_vectors(encoder: str, numbers: np.ndarray, vectors: np.ndarray) -> None:
    """Send them in COPY's binary format, in which each field follows its length."""
    rows = [b"PGCOPY\n\xff\r\n\0" + bytes(8)]
    for number, vector in zip(numbers, vectors.astype(np.float16), strict=True):
        fields = encoder.encode(), b"%064d" % number, vector.tobytes()
        rows.append(struct.pack("!h", 3) + b"".join(struct.pack("!i", len(each)) + each for each in fields))
    with connection.cursor() as cursor:
        sql = "COPY datasets_vector (encoder, sha256, data) FROM STDIN (FORMAT binary)"
        cursor.copy_expert(sql, io.BytesIO(b"".join([*rows, struct.pack("!h", -1)])))
