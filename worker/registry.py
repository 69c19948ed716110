"""The register of job kinds. The apps above fill it; this app knows none of them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from worker.context import JobContext

QUEUES = ("default", "models", "training", "interactive")

JobFunction = Callable[["JobContext"], dict[str, Any] | None]


@dataclass(frozen=True)
class JobKind:
    function: JobFunction
    queue: str


KINDS: dict[str, JobKind] = {}


def job_kind(name: str, *, queue: str = "default") -> Callable[[JobFunction], JobFunction]:
    """Register a function that takes a JobContext and returns the job's result."""
    if queue not in QUEUES:
        raise ValueError(f"Unknown queue: {queue}")

    def register(function: JobFunction) -> JobFunction:
        KINDS[name] = JobKind(function, queue)
        return function

    return register


PartWork = Callable[[list[Any]], Any]
PartSetup = Callable[..., PartWork]
PART_KINDS: dict[str, PartSetup] = {}


def part_kind(name: str) -> Callable[[PartSetup], PartSetup]:
    """Register how a worker gets ready to help another's job.

    The function takes a JobContext and the parts' parameters by name, and returns the function that does one
    part. That takes the part's items and returns JSON values. It must be harmless to run twice.
    """
    return lambda function: PART_KINDS.setdefault(name, function)


PERIODIC: dict[Callable[[], None], float] = {}


def periodic(*, seconds: float) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Register a quick function that the supervisor calls that often. Long work belongs in a job."""

    def register(function: Callable[[], None]) -> Callable[[], None]:
        PERIODIC[function] = seconds
        return function

    return register


WORKER_HOOKS: dict[str, Callable[[], Any]] = {}


def worker_hook(name: Literal["describe", "idle"]) -> Callable[[Callable[[], Any]], Callable[[], Any]]:
    """Register the function that describes a worker's device, or the one that it calls when it is idle."""
    return lambda function: WORKER_HOOKS.setdefault(name, function)


def topic_modules(app: str, name: str) -> list[str]:
    """Return the module `name` of each of the app's topics, or the modules in it where it is a package."""
    root = Path(__file__).parent.parent
    paths = [*root.glob(f"{app}/*/{name}.py"), *root.glob(f"{app}/*/{name}/[!_]*.py")]
    return sorted(".".join(path.relative_to(root).with_suffix("").parts) for path in paths)
