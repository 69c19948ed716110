"""Indexes that give each filter's matches in the grid's order. Written by hand: it has no model operations.

Only PostgreSQL gets them. On SQLite, which serves smaller datasets, they would slow every import.
"""

import logging

from django.db import DatabaseError, migrations, transaction

LIVE = "status IN ('submitted', 'approved')"
WORD_COUNT = "(length(text) - length(replace(text, ' ', '')) + 1)"  # as in datasets.browse.filters
INDEXES = {
    "images_in_order": "datasets_image (dataset_id, id)",
    "images_excluded": "datasets_image (dataset_id, id) WHERE excluded",
    "images_by_split": "datasets_image (dataset_id, split, id)",
    "images_by_caption_count": "datasets_image (dataset_id, caption_count, id)",
    "images_by_width": "datasets_image (dataset_id, width, id)",
    "images_by_height": "datasets_image (dataset_id, height, id)",
    "images_by_batch": "datasets_image (dataset_id, batch_id, id)",
    "images_by_status": "datasets_caption (status, image_id)",
    "images_by_origin": f"datasets_caption (origin, image_id) WHERE {LIVE}",
    "images_by_author": f"datasets_caption (author_id, image_id) WHERE {LIVE} AND author_id IS NOT NULL",
    "images_by_word_count": f"datasets_caption ({WORD_COUNT}, image_id) WHERE {LIVE}",
    # A whole name can be too long for an index.
    "images_by_label": "datasets_label (left(name, 300), image_id)",
    "images_by_attribute": "datasets_attribute (name, value, image_id)",
}


def create_indexes(apps, schema_editor):
    if schema_editor.connection.vendor != "postgresql":
        return
    for name, definition in INDEXES.items():
        schema_editor.execute(f"CREATE INDEX {name} ON {definition}")
    try:
        with transaction.atomic(schema_editor.connection.alias):
            schema_editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
            schema_editor.execute(
                "CREATE INDEX images_by_name ON datasets_image USING gin (upper(name) gin_trgm_ops)"
            )
    except DatabaseError as error:
        logging.getLogger(__name__).warning(
            "Filtering by file name will be slow in large datasets, as pg_trgm cannot be used: %s", error
        )


def remove_indexes(apps, schema_editor):
    for name in [*INDEXES, "images_by_name"]:
        schema_editor.execute(f"DROP INDEX IF EXISTS {name}")


class Migration(migrations.Migration):
    dependencies = [("datasets", "0006_batches_and_attributes")]
    operations = [migrations.RunPython(create_indexes, remove_indexes)]
