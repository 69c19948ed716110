"""The registers of parts, periodic functions and hooks. The apps above fill them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

QUEUES = ("default", "models", "training", "interactive")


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


def worker_hook(
    name: Literal["describe", "idle", "fault"],
) -> Callable[[Callable[[], Any]], Callable[[], Any]]:
    """Register a function that describes a worker's device, rests it when idle, or finds it broken."""
    return lambda function: WORKER_HOOKS.setdefault(name, function)


def topic_modules(app: str, name: str) -> list[str]:
    """Return the module `name` of each of the app's topics, or the modules in it where it is a package."""
    root = Path(__file__).parent.parent
    paths = [*root.glob(f"{app}/*/{name}.py"), *root.glob(f"{app}/*/{name}/[!_]*.py")]
    return sorted(".".join(path.relative_to(root).with_suffix("").parts) for path in paths)
