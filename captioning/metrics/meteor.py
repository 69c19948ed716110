"""METEOR 1.5, through the jar that pycocoevalcap ships."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from captioning.metrics.java import JavaOptions, Unavailable, bundled_jar, find_java, run_java
from captioning.metrics.tokenizer import tokenize

_PARAPHRASES = "paraphrase-en.gz"


def requirements(options: JavaOptions) -> tuple[str, Path]:
    return find_java(options.java, metric="METEOR"), bundled_jar("meteor/meteor-1.5.jar")


def statistics(
    candidates: Sequence[str], references: Sequence[Sequence[str]], options: JavaOptions
) -> np.ndarray:
    java, jar = requirements(options)
    requests = "".join(
        " ||| ".join(["SCORE", *map(_field, captions), _field(candidate)]) + "\n"
        for candidate, captions in zip(candidates, references, strict=True)
    )
    with tempfile.TemporaryDirectory() as folder:
        # Left to itself, METEOR cannot find this file in a folder with a space or an accent in its name.
        Path(folder, _PARAPHRASES).symlink_to(jar.parent / "data" / _PARAPHRASES)
        output = run_java(
            java,
            ["-Xmx2G", "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm", "-a", _PARAPHRASES],
            metric="METEOR",
            folder=Path(folder),
            time_limit=options.time_limit,
            stdin=requests,
        )
    try:
        rows = np.array([line.split() for line in output.splitlines()], dtype=float)
        rows = rows.reshape(len(candidates), METEOR_COLUMNS)
    except ValueError:
        raise Unavailable(
            f"METEOR did not answer for each of the {len(candidates):,} images: {output[:100]!r}. "
            "Check that MOCO_JAVA names a Java runtime, and that it prints nothing of its own."
        ) from None
    # METEOR does not count the one chunk of a caption that matches in full.
    in_full = (rows[:, 21:23] == rows[:, 0:2]).all(axis=1) & (rows[:, 20] == 1)
    rows[in_full, 20] = 0
    return rows


def _field(caption: str) -> str:
    """Tokens hold no line break. Only a markup tag, which is one token, can hold the separator."""
    return " ".join(tokenize(caption)).replace("|||", "")


# METEOR 1.5's parameters for English, and its weights for exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
METEOR_COLUMNS = 23


def meteor_score(statistics: np.ndarray) -> np.ndarray:
    """Columns, in pairs for candidate and reference: words, function words, then content and function
    matches for each stage. The last three are chunks and the matched words on each side."""

    def share_matched(side: int) -> np.ndarray:
        words = statistics[..., side]
        function_words = statistics[..., 2 + side]
        content = statistics[..., 4 + side : 20 : 4] @ _STAGE_WEIGHTS
        function = statistics[..., 6 + side : 20 : 4] @ _STAGE_WEIGHTS
        length = _DELTA * (words - function_words) + (1 - _DELTA) * function_words
        return (_DELTA * content + (1 - _DELTA) * function) / length

    with np.errstate(divide="ignore", invalid="ignore"):
        precision = share_matched(0)
        recall = share_matched(1)
        mean = precision * recall / (_ALPHA * precision + (1 - _ALPHA) * recall)
        fragmentation = statistics[..., 20] / statistics[..., 21:23].mean(axis=-1)
        return np.nan_to_num(mean * (1 - _GAMMA * fragmentation**_BETA))  # No match at all scores 0.
