"""The one writer of tables, as CSV, Markdown and LaTeX."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.http import Http404, HttpResponse
from django.utils.http import content_disposition_header

from datasets.formats.tables import as_text_cell

_LATEX_COMMANDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}


Value = str | int | float | None


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Value]]

    def texts(self, digits: int, missing: str) -> list[list[str]]:
        def text(value: Value) -> str:
            if isinstance(value, float):
                return f"{value:.{digits}f}"
            return missing if value is None else " ".join(str(value).split())

        return [[text(value) for value in row] for row in self.rows]

    def csv(self) -> str:
        def cell(value: Value) -> Value:
            return as_text_cell(value) if isinstance(value, str) else value and round(value, 6)

        text = io.StringIO()
        csv.writer(text).writerow(map(cell, self.header))
        csv.writer(text).writerows(map(cell, row) for row in self.rows)
        return "\ufeff" + text.getvalue()  # the mark makes Excel read UTF-8

    def markdown(self) -> str:
        def line(cells: Iterable[str]) -> str:
            return "| " + " | ".join(re.sub(r"([\\|*_`\[\]<>&])", r"\\\1", cell) for cell in cells) + " |\n"

        rule = "|---|" + "---:|" * (len(self.header) - 1) + "\n"
        return line(self.header) + rule + "".join(map(line, self.texts(3, "–")))

    def latex(self) -> str:
        def escaped(match: re.Match[str]) -> str:
            return f"\\{_LATEX_COMMANDS[match[0]]}{{}}" if match[0] in _LATEX_COMMANDS else f"\\{match[0]}"

        def line(cells: Iterable[str]) -> str:
            text = " & ".join(re.sub(r"[\\~^<>|&%$#_{}]", escaped, cell) for cell in cells)
            # At the start of a line, these two would belong to the line break before it.
            if text.startswith(("[", "*")):
                text = "{}" + text
            return text + " \\\\\n"

        start = (
            f"\\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}\n\\hline\n{line(self.header)}\\hline\n"
        )
        return start + "".join(map(line, self.texts(3, "--"))) + "\\hline\n\\end{tabular}\n"


def download(table: Table, name: str, suffix: str) -> HttpResponse:
    writers = {"csv": table.csv, "md": table.markdown, "tex": table.latex}
    if suffix not in writers:
        raise Http404
    kind = {"csv": "csv", "md": "markdown", "tex": "x-tex"}[suffix]
    disposition = content_disposition_header(True, f"{name}.{suffix}")
    return HttpResponse(
        writers[suffix](),
        content_type=f"text/{kind}; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )
