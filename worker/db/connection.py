"""Migrating the database, and reading it consistently."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.db.backends.signals import connection_created
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model
from django.dispatch import receiver
from django.utils import timezone

from moco_common.errors import MocoError
from worker.db.locks import named_lock


@receiver(connection_created)
def tune_postgres(connection: Any, **_: Any) -> None:
    if connection.vendor == "postgresql":
        with connection.connection.cursor() as cursor:
            # Compiling a query takes longer than running most of ours.
            cursor.execute("SET jit = off")
            # With less, a text search of millions of captions forgets which matched, and checks each again.
            cursor.execute(
                "SELECT set_config('work_mem', '32MB', false) "
                "WHERE pg_size_bytes(current_setting('work_mem')) < pg_size_bytes('32MB')"
            )


def migrate_if_needed() -> None:
    with named_lock("migrate"):
        executor = MigrationExecutor(connection)
        loader = executor.loader
        if unknown := sorted(loader.applied_migrations.keys() - loader.disk_migrations.keys()):
            raise MocoError(
                f"This database is from a newer MOCO Studio (it has {'.'.join(unknown[0])}). Upgrade first."
            )
        if executor.migration_plan(loader.graph.leaf_nodes()):
            if loader.applied_migrations and connection.vendor == "sqlite":
                _copy_embedded_database()
            call_command("migrate", verbosity=0, interactive=False)


def _copy_embedded_database() -> None:
    path = settings.MOCO_DATA_DIR / "backups" / f"before-upgrade-{timezone.now():%Y%m%d-%H%M%S}.sqlite3"
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name("before-upgrade.partial")
    draft.unlink(missing_ok=True)  # what a killed upgrade left
    try:
        with closing(sqlite3.connect(draft)) as copy:
            connection.connection.backup(copy)
        draft.replace(path)
    except sqlite3.Error as error:
        raise MocoError(
            f"The database was not upgraded, because it cannot be copied first: {error}."
        ) from error
    finally:
        draft.unlink(missing_ok=True)
    print(f"Upgrading the database. The old one is kept as {path}.")


@contextmanager
def repeatable_read() -> Iterator[None]:
    """Every query inside sees the same state of the database, and no writer waits for it."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    else:
        # atomic() would begin an IMMEDIATE transaction, which takes the write lock.
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")


def refresh_statistics(*models: type[Model]) -> None:
    """Run ANALYZE on PostgreSQL after a bulk write, or it plans queries for the old tables for a while."""
    if connection.vendor == "postgresql":
        tables = ", ".join(connection.ops.quote_name(model._meta.db_table) for model in models)
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {tables}")
