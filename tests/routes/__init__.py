"""Who may use each route. Every module here has `ROUTES`, a list of `Route`s."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Route:
    """`least` is "anyone", "signed in", "annotator", "reviewer" or "admin".

    `arguments` takes the world (`dataset`, `image`, `caption` by the annotator, and the cast) and returns the
    route's arguments, making any row that it needs. A route with arguments belongs to the dataset, so that
    outsiders must get 404, unless `in_dataset` says otherwise. An allowed request must get no 401, 403, 404,
    405 or 5xx; it need not be a valid form.
    """

    name: str
    least: str
    arguments: Callable | None = None
    methods: tuple[str, ...] = ("GET",)
    in_dataset: bool = True
    owner_only: bool = False  # the row is the annotator's own: all others get 404


def slug(world):
    return [world.dataset.slug]


def image(world):
    return [world.image.pk]


POST = ("POST",)
FORM = ("GET", "POST")
