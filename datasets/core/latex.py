"""Writes a table for a paper. It compiles as it is, whatever people have called their models."""

import re
from collections.abc import Sequence

from moco_common.text import storable

_COMMANDS = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a line, these two would belong to the line break or the rule before it.
    "[": "{[}",
    "*": "{*}",
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
}
# Beyond ASCII, pdfLaTeX knows these without a package.
_KNOWN = "À-ÏÑ-Ýß-ïñ-ýćčěğıłńňőœřśşšťűźżžĆČĞİŁŒŘŚŞŠŹŻŽ°–—‘’“”…"
_SPECIAL = re.compile(f"[{re.escape(''.join(_COMMANDS))}]|(?P<unknown>[^ -~{_KNOWN}]+)")


def escaped(text: str) -> str:
    """Return text as LaTeX. Other scripts show in XeLaTeX and LuaLaTeX, and as code points in pdfLaTeX."""

    def written(match: re.Match[str]) -> str:
        if not match["unknown"]:
            return _COMMANDS[match[0]]
        codes = " ".join(f"U+{ord(character):04X}" for character in match[0])
        return rf"\ifdefined\Umathchar {match[0]}\else({codes})\fi{{}}"

    return _SPECIAL.sub(written, " ".join(storable(text).split()))


def number(text: str) -> str:
    return f"$-${text[1:]}" if text.startswith("-") else text


def superscript(mark: str) -> str:
    return rf"\textsuperscript{{{mark}}}" if mark else ""


def score(value: str, interval: Sequence[str], *, is_bold: bool) -> str:
    text = rf"\textbf{{{number(value)}}}" if is_bold else number(value)
    if not interval:
        return text
    below = rf"{{\scriptsize [{', '.join(map(number, interval))}]}}"
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}\\[-2pt]{below}\end{{tabular}}"


def table(
    header: Sequence[str], rows: Sequence[Sequence[str]], caption: str, notes: Sequence[tuple[str, str]]
) -> str:
    """Return a floating table. The cells of `rows` are LaTeX already, and each note is a mark and a text."""
    lines = [
        r"% The preamble needs \usepackage{booktabs,graphicx}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escaped(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",  # shrinks only what is too wide
        rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
        r"\toprule",
        " & ".join(map(escaped, header)) + r" \\",
        r"\midrule",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\bottomrule",
        r"\end{tabular}}",
    ]
    if notes:
        lines.append(r"\par\smallskip\raggedright\footnotesize")
        lines += [rf"{superscript(mark)}{escaped(text)}\par" for mark, text in notes]
    return "\n".join([*lines, r"\end{table}", ""])
