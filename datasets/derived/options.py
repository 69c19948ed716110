"""What a person can choose about a derived dataset, on the page, through the API and in `moco derive`."""

from dataclasses import dataclass

from datasets.core.options import option
from datasets.models.dataset import Style


@dataclass(frozen=True)
class DeriveOptions:
    language: str = option(
        "",
        "Language",
        "The code of its captions' language. By default, the source's.",
        max_length=20,
        metavar="CODE",
    )
    style: str = option("", "Style", "By default, the source's.", choices=dict(Style.choices))
