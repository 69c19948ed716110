from captioning.audit.jobs import AUDIT
from datasets.core.navigation import Todo, link, step
from datasets.core.progress import Progress
from datasets.models import Dataset, Role
from worker.models import Job


@step(order=30, min_role=Role.REVIEWER)
def run_audit(dataset: Dataset, splits: list[Progress]) -> Todo | None:
    if not splits or AUDIT.of(dataset).filter(status=Job.Status.DONE).exists():
        return None
    return Todo("Look for copies, leaks and captions that do not fit.", "Audit", link("audit", dataset))
