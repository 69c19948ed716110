"""Scores a study's captions and lays the results out as a table."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from captioning.evaluation.columns import METRIC_LABELS, metrics_in
from captioning.metrics import (
    METRICS,
    CaptionSet,
    JavaOptions,
    ReferenceIndex,
    Scores,
    bootstrap_intervals,
    mean_scores,
    paired_test,
    score_together,
)
from datasets.core.tables import Score, Table, Value

ORACLE_NOTE = "An oracle reads a reference caption of each image."


@dataclass(frozen=True)
class Entry:
    label: str
    runs: list[list[str]]  # for each seed, a caption for each image
    models: list[int] = field(default_factory=list)
    oracle: bool = False


def score_entries(entries: Sequence[Entry], references: list[list[str]], java: JavaOptions) -> dict[str, Any]:
    """Each image's statistics are averaged over the seeds; intervals and tests then resample the images."""
    index = ReferenceIndex(references)
    sets = [CaptionSet(run, references, index) for entry in entries for run in entry.runs]
    results = score_together(sets, METRICS, java=java)
    rows = []
    start = 0
    first = None
    for entry in entries:
        by_seed = results[start : (start := start + len(entry.runs))]
        mean = mean_scores(by_seed)
        cider = Scores({"CIDEr": mean.statistics["CIDEr"]})
        rows.append(
            {
                "label": entry.label,
                "oracle": entry.oracle,
                "models": entry.models,
                "scores": mean.scores,
                "intervals": {name: list(ends) for name, ends in bootstrap_intervals(mean).items()},
                "cider_by_seed": [seed_result.scores["CIDEr"] for seed_result in by_seed],
                "cider_against_first": asdict(paired_test(cider, first)["CIDEr"]) if first else None,
            }
        )
        first = first or cider
    return {"rows": rows, "unavailable": results[0].unavailable}


def as_cells(rows: list[dict[str, Any]]) -> tuple[list[str], list[list[str]]]:
    """The headings after the rows' labels, and each row's text under them."""
    names = metrics_in([rows[0]["scores"]])
    headings = [METRIC_LABELS[name] for name in names]
    cells = []
    for row in rows:
        by_seed = row["cider_by_seed"]
        against = row["cider_against_first"]
        cells.append(
            [
                *(f"{row['scores'][name]:.3f}" for name in names),
                "{:.2f} to {:.2f}".format(*row["intervals"]["CIDEr"]),
                f"{min(by_seed):.2f} to {max(by_seed):.2f}" if len(by_seed) > 1 else "",
                "{difference:+.2f} ({low:+.2f} to {high:+.2f})".format(**against) if against else "",
            ]
        )
    return [*headings, "95% interval", "Seeds", f"Against {rows[0]['label']}"], cells


def as_table(result: dict[str, Any]) -> Table:
    """Return a study's result for its downloads. An oracle cannot be the best."""
    rows = result["rows"]
    names = metrics_in([rows[0]["scores"]])
    against_first = f"CIDEr against {rows[0]['label']}"
    lines = []
    warnings = []
    for row in rows:
        line: list[Value] = [row_label(row)]
        for name in names:
            line.append(Score(row["scores"][name], row["intervals"][name], "" if row["oracle"] else name))
        if against := row["cider_against_first"]:
            line += [Score(against["difference"], (against["low"], against["high"])), against["p_value"]]
        else:
            line += [None, None]
        lines.append(line)
        warnings.append([*result.get("warnings", []), *([ORACLE_NOTE] if row["oracle"] else [])])
    return Table(
        ["Row", *(METRIC_LABELS[name] for name in names), against_first, "p"],
        lines,
        warnings,
        title=f"Results on {result['images']:,} {result['split']} images, averaged over the seeds.",
        interval_headers={against_first: ("Difference low", "Difference high")},
    )


def row_label(row: dict[str, Any]) -> str:
    return f"{row['label']} (oracle)" if row["oracle"] else row["label"]


def as_markdown(rows: list[dict[str, Any]]) -> str:
    headings, cells = as_cells(rows)
    lines = [[row_label(row), *texts] for row, texts in zip(rows, cells, strict=True)]
    return Table(["", *headings], lines).markdown().rstrip()
