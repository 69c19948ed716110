"""The job kinds of importing. Their handlers are in `jobs.py`."""

from dataclasses import dataclass

from datasets.importing.importer import Options
from datasets.models import Role
from worker.kinds import JobKind


@dataclass(frozen=True)
class ImportParams:
    options: Options
    path: str = ""  # on the worker's disk
    images: str = ""  # where the images are, if not in `path`
    upload: str = ""  # in place of `path`
    within_roots: bool = False  # whether `path` must lie in MOCO_IMPORT_ROOTS
    test_percent: int = 0
    preview: int | None = None  # the job of the dry run that this import follows


@dataclass(frozen=True)
class UndoBatchParams:
    batch: int


IMPORT = JobKind("import", ImportParams, role=Role.ADMIN)
UNDO_BATCH = JobKind("undo-batch", UndoBatchParams, role=Role.ADMIN)
