import csv
import shutil
import subprocess

import pytest

from datasets.core.tables import Score, Table

FEW = "Only 4 images."
SAW = "It learned from 50% of these (a_1.jpg, …)."
RESULTS = Table(
    ["Model", "CIDEr", "False", "Images"],
    [
        ["Ours", Score(1.2344, (1.1, 1.35), "c"), Score(0.25, None, "f", lower_is_better=True), 4],
        ["Theirs", Score(0.5, (-0.01, 0.6), "c"), Score(0.125, None, "f", lower_is_better=True), 4],
        ["Oracle", Score(3.0, (2.9, 3.1)), None, 4],
    ],
    [[FEW], [FEW], [FEW, SAW]],
    title="Results.",
)


def test_names_stay_text_in_every_download():
    table = Table(["Model", "CIDEr"], [["=a|b_c & \\input{x}", -0.12345678], ["[b]", None]])
    assert table.csv().splitlines()[1:] == ["'=a|b_c & \\input{x},-0.123457", "[b],"]
    assert table.markdown().splitlines()[2] == r"| =a\|b\_c \& \\input{x} | -0.123 |"
    assert table.latex().splitlines()[9:11] == [
        r"=a\textbar{}b\_c \& \textbackslash{}input\{x\} & $-$0.123 \\",
        r"{[}b] & -- \\",
    ]


def test_csv_and_markdown_carry_intervals_and_warnings():
    header, ours, _, oracle = csv.reader(RESULTS.csv().removeprefix("\ufeff").splitlines())
    assert header == ["Model", "CIDEr", "CIDEr low", "CIDEr high", "False", "Images", "Warnings"]
    assert ours == ["Ours", "1.2344", "1.1", "1.35", "0.25", "4", FEW]
    assert oracle[-1] == f"{FEW} {SAW}"
    assert RESULTS.markdown().splitlines()[4:] == [
        "| Oracle <sup>1</sup> | 3.000 (2.900 to 3.100) | – | 4 |",
        "",
        FEW,
        "",
        r"<sup>1</sup> It learned from 50% of these (a\_1.jpg, …).",
    ]


def test_latex_has_scores_times_100_with_the_best_in_bold_and_footnotes():
    text = RESULTS.latex()
    assert text.count(r"\textbf") == 2
    assert r"\textbf{123.4}\\[-2pt]{\scriptsize [110.0, 135.0]}" in text and r"\textbf{12.5}" in text
    assert r"Oracle\textsuperscript{1} &" in text and r"\textsuperscript{1}It learned from 50\%" in text


def test_latex_compiles_as_it_is_and_fits_the_page(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdfLaTeX is not installed")
    every_letter = "".join(map(chr, [*range(32, 0x250), 0x2013, 0x2026, 0x201C, 0x2212]))
    names = ["[1] *x", "*", "公园 🛩 α", r"\end{table} 100% #_$^~", "a\n\nb"]
    wide = Table(
        ["[Model", *(f"Metric_{number}" for number in range(9))],
        [[name, *[Score(1.2, (-1.1, 1.3), "c")] * 8, 0.0005] for name in names],
        [[name, " ".join(every_letter)] for name in names],
        title="Café & 公园.",
    )
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{RESULTS.latex()}{wide.latex()}\\end{{document}}\n")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Overfull \\hbox" not in done.stdout and (tmp_path / "paper.pdf").exists()
