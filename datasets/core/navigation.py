"""The links in a dataset's sidebar, and the panels on its pages. Each topic registers its own."""

from dataclasses import dataclass

from datasets.models import Role

GROUPS = ("Work", "Data", "Models", "Manage")


@dataclass(frozen=True)
class Tab:
    label: str
    url_name: str  # a route that takes the dataset's slug alone; pages below its path count as this tab
    group: str
    order: int
    min_role: str = Role.ADMIN


TABS: set[Tab] = set()
IMAGE_PANELS: list[str] = []  # templates that the image page includes, with `image` and `dataset`


def add_tab(label: str, url_name: str, *, group: str, order: int, min_role: str = Role.ADMIN) -> None:
    TABS.add(Tab(label, url_name, group, order, min_role))
