"""Tables, and their downloads as CSV, Markdown and LaTeX. `latex.py` writes the last."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.http import content_disposition_header

from datasets.core import latex
from datasets.formats.tables import as_text_cell
from moco_common.errors import MocoError

_MEDIA_TYPES = {"csv": "csv", "md": "markdown", "tex": "x-tex"}


@dataclass(frozen=True)
class Score:
    """A cell that a paper prints times 100. The best of the scores that share a `contest` is bold there."""

    value: float
    interval: Sequence[float] | None = None
    contest: str = ""
    lower_is_better: bool = False


Value = Score | str | int | float | None


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Value]]
    warnings: Sequence[Sequence[str]] = ()  # each row's, or none at all
    title: str = ""
    # In CSV, the two columns of an interval are "NAME low" and "NAME high", unless they are named here.
    interval_headers: Mapping[str, tuple[str, str]] = field(default_factory=dict)

    def with_columns(self, names: Collection[str]) -> "Table":
        """Return the table with only these columns, after the first, which names the rows."""
        if unknown := set(names) - set(self.header):
            raise MocoError(f"There is no column “{min(unknown)}”. Choose from {', '.join(self.header[1:])}.")
        kept = [place for place, name in enumerate(self.header) if place == 0 or name in names]
        rows = [[row[place] for place in kept] for row in self.rows]
        return replace(self, header=[self.header[place] for place in kept], rows=rows)

    def texts(self, missing: str = "–") -> list[list[str]]:
        return [[_text(value, missing) for value in row] for row in self.rows]

    def csv(self) -> str:
        """Each number has a cell of its own, and a last column holds the row's warnings."""
        with_intervals = {
            place
            for row in self.rows
            for place, value in enumerate(row)
            if isinstance(value, Score) and value.interval
        }
        header: list[str] = []
        for place, name in enumerate(self.header):
            header.append(name)
            if place in with_intervals:
                header += self.interval_headers.get(name, (f"{name} low", f"{name} high"))
        if self.warnings:
            header.append("Warnings")
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(map(as_text_cell, header))
        for number, row in enumerate(self.rows):
            cells = []
            for place, value in enumerate(row):
                cells.append(_csv_cell(value))
                if place in with_intervals:
                    interval = value.interval if isinstance(value, Score) else None
                    cells += map(_csv_cell, interval or (None, None))
            if self.warnings:
                cells.append(as_text_cell(" ".join(self.warnings[number])))
            writer.writerow(cells)
        return "\ufeff" + text.getvalue()  # the mark makes Excel read UTF-8

    def markdown(self) -> str:
        def line(cells: Iterable[str]) -> str:
            return f"| {' | '.join(cells)} |\n"

        notes, marks = self._footnotes()
        text = line(map(markdown_text, self.header)) + "|---|" + "---:|" * (len(self.header) - 1) + "\n"
        for row, own_marks in zip(self.texts(), marks, strict=True):
            cells = list(map(markdown_text, row))
            if own_marks:
                cells[0] += f" <sup>{own_marks}</sup>"
            text += line(cells)
        for mark, note in notes:
            text += f"\n<sup>{mark}</sup> {markdown_text(note)}\n" if mark else f"\n{markdown_text(note)}\n"
        return text

    def latex(self) -> str:
        notes, marks = self._footnotes()
        best = self._best_scores()
        rows = [[_latex_cell(value, best) for value in row] for row in self.rows]
        for cells, own_marks in zip(rows, marks, strict=True):
            cells[0] += latex.superscript(own_marks)
        scores = [value for row in self.rows for value in row if isinstance(value, Score)]
        caption = [self.title]
        if scores:
            caption.append("Scores are multiplied by 100.")
        if any(score.interval for score in scores):
            caption.append("Below them are 95% intervals.")
        if best:
            caption.append("The best is in bold.")
        return latex.table(self.header, rows, " ".join(caption), notes)

    def _footnotes(self) -> tuple[list[tuple[str, str]], list[str]]:
        """Return each warning once with its mark, and each row's marks. One about every row has no mark."""
        texts = dict.fromkeys(text for own in self.warnings for text in own)
        general = [text for text in texts if all(text in own for own in self.warnings)]
        others = [text for text in texts if text not in general]
        mark_of = {text: str(number) for number, text in enumerate(others, start=1)}
        marks = [",".join(mark for text, mark in mark_of.items() if text in own) for own in self.warnings]
        notes = [("", text) for text in general] + [(mark, text) for text, mark in mark_of.items()]
        return notes, marks or [""] * len(self.rows)

    def _best_scores(self) -> dict[str, str]:
        """Return the best score, as it is printed, of each contest that has several."""
        contests = defaultdict(list)
        for row in self.rows:
            for value in row:
                if isinstance(value, Score) and value.contest:
                    contests[value.contest].append(value)
        return {
            name: _times_100((min if scores[0].lower_is_better else max)(score.value for score in scores))
            for name, scores in contests.items()
            if len(scores) > 1
        }


def markdown_text(text: str) -> str:
    """Return text as one line that Markdown shows as it is."""
    return re.sub(r"([\\|*_`\[\]<>&])", r"\\\1", " ".join(text.split()))


def _text(value: Value, missing: str) -> str:
    if isinstance(value, Score):
        interval = " ({:.3f} to {:.3f})".format(*value.interval) if value.interval else ""
        return f"{value.value:.3f}{interval}"
    if isinstance(value, float):
        return f"{value:.3f}"
    return missing if value is None else " ".join(str(value).split())


def _csv_cell(value: Value) -> str | float | None:
    if isinstance(value, str):
        return as_text_cell(value)
    number = value.value if isinstance(value, Score) else value
    return None if number is None else round(number, 6)


def _times_100(value: float) -> str:
    return f"{100 * value:.1f}"


def _latex_cell(value: Value, best: Mapping[str, str]) -> str:
    if isinstance(value, Score):
        printed = _times_100(value.value)
        interval = list(map(_times_100, value.interval or ()))
        return latex.score(printed, interval, is_bold=best.get(value.contest) == printed)
    if isinstance(value, float):
        return latex.number(f"{value:.3g}" if 0 < value < 0.001 else f"{value:.3f}")
    return latex.escaped(_text(value, "--"))


def requested_download(request: HttpRequest, table: Table, name: str) -> HttpResponse:
    """Answer a page's `download`, with only the columns that it names as `column`, if it names any."""
    if columns := request.GET.getlist("column"):
        table = table.with_columns(columns)
    return download(table, name, request.GET["download"])


def download(table: Table, name: str, suffix: str) -> HttpResponse:
    writers = {"csv": table.csv, "md": table.markdown, "tex": table.latex}
    if suffix not in writers:
        raise Http404
    disposition = content_disposition_header(True, f"{name}.{suffix}")
    return HttpResponse(
        writers[suffix](),
        content_type=f"text/{_MEDIA_TYPES[suffix]}; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )
