"""A study's captions to its table."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from captioning.java_options import java_options
from captioning.metrics import (
    METRICS,
    ReferenceIndex,
    Scores,
    bootstrap_intervals,
    paired_test,
    score_captions,
)
from captioning.metrics.formulas import JAVA_METRICS


@dataclass(frozen=True)
class Entry:
    label: str
    runs: list[list[str]]  # for each seed, a caption for each image
    models: list[int] = field(default_factory=list)
    oracle: bool = False


def score_entries(entries: Sequence[Entry], references: list[list[str]]) -> dict[str, Any]:
    """Each image's statistics are averaged over the seeds; intervals and tests then resample the images."""
    runs = [run for entry in entries for run in entry.runs]
    # Java is slow to start, and its metrics score each image alone, so one call serves every run.
    java = score_captions(list(chain(*runs)), references * len(runs), JAVA_METRICS, java=java_options())
    by_run = {name: rows.reshape(len(runs), len(references), -1) for name, rows in java.statistics.items()}
    index = ReferenceIndex(references)
    core = [score_captions(run, references, index=index) for run in runs]
    by_run |= {name: np.stack([each.statistics[name] for each in core]) for name in core[0].statistics}

    rows, start, first = [], 0, None
    for entry in entries:
        seeds = slice(start, start := start + len(entry.runs))
        mean = Scores({name: by_run[name][seeds].mean(axis=0) for name in METRICS if name in by_run})
        cider = Scores({"CIDEr": mean.statistics["CIDEr"]})
        rows.append(
            {
                "label": entry.label,
                "oracle": entry.oracle,
                "models": entry.models,
                "scores": mean.scores,
                "intervals": {name: list(ends) for name, ends in bootstrap_intervals(mean).items()},
                "cider_by_seed": [each.scores["CIDEr"] for each in core[seeds]],
                "cider_against_first": asdict(paired_test(cider, first)["CIDEr"]) if first else None,
            }
        )
        first = first or cider
    return {"rows": rows, "unavailable": java.unavailable}


def as_cells(rows: list[dict[str, Any]]) -> tuple[list[str], list[list[str]]]:
    """The headings after the rows' labels, and each row's text under them."""
    names = [name for name in METRICS if name in rows[0]["scores"]]  # PostgreSQL reorders JSON keys.
    headings = [name.replace("Bleu_", "BLEU-").replace("_", "-") for name in names]
    cells = []
    for row in rows:
        by_seed, against = row["cider_by_seed"], row["cider_against_first"]
        cells.append(
            [
                *(f"{row['scores'][name]:.3f}" for name in names),
                "{:.2f} to {:.2f}".format(*row["intervals"]["CIDEr"]),
                f"{min(by_seed):.2f} to {max(by_seed):.2f}" if len(by_seed) > 1 else "",
                "{difference:+.2f} ({low:+.2f} to {high:+.2f})".format(**against) if against else "",
            ]
        )
    return [*headings, "95% interval", "Seeds", f"Against {rows[0]['label']}"], cells


def row_label(row: dict[str, Any]) -> str:
    return row["label"] + " (oracle)" * row["oracle"]


def as_markdown(rows: list[dict[str, Any]]) -> str:
    headings, cells = as_cells(rows)
    lines = [["", *headings], ["---"] * (len(headings) + 1)]
    lines += [[row_label(row), *texts] for row, texts in zip(rows, cells, strict=True)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
