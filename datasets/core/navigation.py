"""A dataset's sidebar, the tabs inside each of its entries, and what waits for a person.

Each topic registers its own tabs in its `urls`, and its to-dos and next steps in its `todos`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from django.urls import reverse

from datasets.core.progress import Progress
from datasets.models import Dataset, Role, User

# The sidebar's entries. Each has an icon of the same name, in lower case, in static/site/icons.svg.
GROUPS = ("Overview", "Caption", "Review", "Team", "Images", "Data", "Suggestions", "Models", "Settings")


@dataclass(frozen=True)
class Tab:
    label: str
    url_name: str  # a route that takes the dataset's slug alone; pages below its path count as this tab
    group: str
    order: int
    min_role: str = Role.ADMIN


@dataclass(frozen=True)
class Todo:
    """Something to do, with a button that leads there. The sidebar shows `count` beside that page's entry."""

    text: str
    button: str
    url: str
    count: int = 0


TodoSource = Callable[[Dataset, User], Iterable[Todo]]
Step = Callable[[Dataset, list[Progress]], Todo | None]  # It gets the progress of each split.

TABS: set[Tab] = set()
IMAGE_PANELS: list[str] = []  # templates that the image page includes, with `image` and `dataset`
_TODO_SOURCES: list[tuple[int, str, bool, TodoSource]] = []
_STEPS: list[tuple[int, str, Step]] = []


def add_tab(label: str, url_name: str, *, group: str, order: int, min_role: str = Role.ADMIN) -> None:
    TABS.add(Tab(label, url_name, group, order, min_role))


def link(route: str, dataset: Dataset, query: str = "") -> str:
    return reverse(route, args=[dataset.slug]) + query


def todo_source(
    *, order: int, min_role: str = Role.ANNOTATOR, in_sidebar: bool = True
) -> Callable[[TodoSource], TodoSource]:
    """Register a function that yields a person's to-dos. With `in_sidebar`, it runs for every page."""

    def register(source: TodoSource) -> TodoSource:
        _TODO_SOURCES.append((order, min_role, in_sidebar, source))
        _TODO_SOURCES.sort(key=lambda entry: entry[0])
        return source

    return register


def todos(dataset: Dataset, user: User, *, for_sidebar: bool = False) -> list[Todo]:
    """Return what waits for this person in the dataset, with the most pressing first."""
    return [
        todo
        for _, min_role, in_sidebar, source in _TODO_SOURCES
        if user.has_role(min_role) and (in_sidebar or not for_sidebar)
        for todo in source(dataset, user)
    ]


def step(*, order: int, min_role: str = Role.ADMIN) -> Callable[[Step], Step]:
    """Register a stage on the way from images to an export. Its function returns None once it is done."""

    def register(function: Step) -> Step:
        _STEPS.append((order, min_role, function))
        _STEPS.sort(key=lambda entry: entry[0])
        return function

    return register


def next_step(dataset: Dataset, user: User, splits: list[Progress]) -> Todo | None:
    """Return the first stage that is not done and that this person may do."""
    open_steps = (function(dataset, splits) for _, min_role, function in _STEPS if user.has_role(min_role))
    return next(filter(None, open_steps), None)
