"""The choice of a snapshot, which an export and an evaluation both offer."""

from typing import Any

from datasets.core.options import option


def snapshot_option() -> Any:
    return option(
        None,
        "Snapshot",
        "The number of a snapshot. By default, one is taken now.",
        minimum=1,
        maximum=2**31 - 1,
        metavar="N",
    )
