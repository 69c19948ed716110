"""Job kinds: what a job of each takes, who may run it, and how to start one and find it again."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from datetime import timedelta
from typing import Any, Generic, TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.utils import timezone

from moco_common.errors import MocoError
from worker import sending
from worker.context import JobContext
from worker.models import BACKGROUND, Job, Scope, jobs_of
from worker.registry import QUEUES

PAUSE_AFTER_FAILURE = timedelta(minutes=10)

Params = TypeVar("Params")
Result = dict[str, Any] | None

KINDS: dict[str, "JobKind[Any]"] = {}


@dataclass(frozen=True)
class NoParams:
    """The parameters of a job that needs none besides its dataset."""


class JobKind(Generic[Params]):
    """One kind of job. Its parameters are a dataclass, which a job's row stores as JSON.

    Jobs outlive a release. So `name` and the names of the parameters never change, and a new parameter has
    a default. `role` is the lowest role that may run the job. With `notifies`, admins hear when one finishes.
    """

    def __init__(
        self, name: str, params: type[Params], *, role: str, queue: str = "default", notifies: bool = False
    ) -> None:
        if queue not in QUEUES:
            raise ValueError(f"Unknown queue: {queue}")
        self.name = name
        self.params_class = params
        self.role = role
        self.queue = queue
        self.notifies = notifies
        self._handler: Callable[[JobContext, Params], Result] | None = None
        self._presenter: Callable[[Job], dict[str, Any]] | None = None
        KINDS[name] = self

    def handler(
        self, function: Callable[[JobContext, Params], Result]
    ) -> Callable[[JobContext, Params], Result]:
        """Register the function that does the work and returns the job's result."""
        self._handler = function
        return function

    def presenter(self, function: Callable[[Job], dict[str, Any]]) -> Callable[[Job], dict[str, Any]]:
        """Register a function that gives as much of a stored result as may be shown now."""
        self._presenter = function
        return function

    def shown_result(self, job: Job) -> dict[str, Any]:
        return self._presenter(job) if self._presenter and job.result else job.result

    def is_allowed(self, job: Job) -> bool:
        """Say whether the person who started a job may still run it. A command's job has no person."""
        return job.created_by is None or job.created_by.has_role_in(self.role, job.scope)

    def run(self, job: JobContext) -> Result:
        if not self.is_allowed(job.row):
            raise MocoError(f"{job.row.created_by} started this job, and may no longer do so.")
        if self._handler is None:
            raise LookupError(f"No handler is registered for jobs of kind {self.name!r}.")
        return self._handler(job, self.params_of(job.row))

    def params_of(self, job: Job) -> Params:
        return _from_json(self.params_class, job.params)

    def start(
        self,
        params: Params,
        *,
        dataset: Scope | None,
        title: str,
        user: Any = None,
        link: str = "",
        foreground: bool = False,
        background: bool = False,
        once: bool = False,
    ) -> Job:
        """Create a job and send it on commit.

        A `foreground` job is not sent: the command that made it runs it. A `background` job yields to the
        jobs that people start. With `once`, an equal job that still waits is returned instead of a new one.
        """
        if user and not user.has_role(self.role):
            raise PermissionDenied(f"This needs the {self.role} role.")
        stored = asdict(params)  # type: ignore[call-overload]
        if background:
            stored[BACKGROUND] = True
        scope = dataset.slug if dataset else ""
        identity = {"kind": self.name, "params": stored, "scope": scope, "foreground": foreground}
        if once and (waiting := Job.objects.filter(status=Job.Status.QUEUED, **identity).first()):
            return waiting
        job = Job.objects.create(queue=self.queue, title=title, created_by=user, link=link, **identity)
        if not foreground:
            sending.send_on_commit(job)
        return job

    def start_if_due(
        self,
        params: Params,
        *,
        dataset: Scope,
        title: str,
        is_due: Callable[[], bool] = lambda: True,
        link: str = "",
        pause: timedelta = PAUSE_AFTER_FAILURE,
    ) -> None:
        """Start a background job, unless one is active, one stopped within `pause`, or it is not due.

        `is_due` is asked last, since it may be slow.
        """
        earlier = self.of(dataset)
        if earlier.filter(status__in=Job.ACTIVE).exists():
            return
        if earlier.filter(status__in=Job.STOPPED, finished_at__gt=timezone.now() - pause).exists():
            return
        if not is_due():
            return
        # These come every minute or so, and would bury every other job.
        self.all().filter(scope=dataset.slug).exclude(status__in=Job.ACTIVE).delete()
        self.start(params, dataset=dataset, title=title, link=link, background=True)

    def all(self) -> QuerySet[Job]:
        """Return the jobs of this kind in all datasets, newest first."""
        return Job.objects.filter(kind=self.name)

    def of(self, dataset: Scope) -> QuerySet[Job]:
        """Return the dataset's jobs of this kind, newest first."""
        return jobs_of(dataset).filter(kind=self.name)

    def latest(self, dataset: Scope) -> Job | None:
        return self.of(dataset).first()


def kind_of(job: Job) -> JobKind[Any]:
    if job.kind not in KINDS:
        raise MocoError(f"This worker does not know jobs of kind {job.kind!r}. Update it.")
    return KINDS[job.kind]


def _from_json(params_class: Any, stored: dict[str, Any]) -> Any:
    """Build the dataclass from the stored values that it has fields for."""
    values = {}
    for field in fields(params_class):
        if field.name in stored:
            value = stored[field.name]
            values[field.name] = _from_json(field.type, value) if is_dataclass(field.type) else value
    return params_class(**values)
