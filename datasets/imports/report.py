"""The report of an import: its counts, problems and samples."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from datasets.formats.records import Problem

COUNTS = (
    "images_added",
    "captions_added",
    "labels_added",
    "labels_replaced",
    "label_conflicts",
    "metadata_added",
    "suggestions_added",
    "splits_set",
    "images_known",
    "images_identical",
    "captions_known",
    "images_awaited",
)
MAX_PROBLEMS = 5000


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    problems: list[Problem] = field(default_factory=list)
    recognised: list[dict[str, Any]] = field(default_factory=list)
    samples: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def problem(self, file: str, line: int | None, message: str) -> None:
        self.problems.append(Problem(file, line, message))

    @property
    def is_empty(self) -> bool:
        return not (
            self.counts["images_added"] or self.counts["images_known"] or self.counts["images_awaited"]
        )

    def as_result(self) -> dict[str, Any]:
        problems = sorted(self.problems, key=lambda problem: (problem.file, problem.line or 0))
        return {
            **{name: self.counts[name] for name in COUNTS},
            "problems": [problem._asdict() for problem in problems[:MAX_PROBLEMS]],
            "problem_count": len(problems),
            "recognised": self.recognised,
            "samples": self.samples,
            "notes": self.notes,
        }


def problem_line(problem: dict[str, Any]) -> str:
    place = problem["file"] + (f", line {problem['line']}" if problem["line"] else "")
    return f"{place}: {problem['message']}"
