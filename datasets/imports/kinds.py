"""The job kinds of importing. Their handlers are in `jobs.py`."""

from dataclasses import dataclass

from datasets.imports.options import ImportParams
from datasets.models import Role
from worker.kinds import JobKind


@dataclass(frozen=True)
class UndoBatchParams:
    batch: int


IMPORT = JobKind("import", ImportParams, role=Role.ADMIN)
UNDO_BATCH = JobKind("undo-batch", UndoBatchParams, role=Role.ADMIN)
