"""SPICE, through the jar that pycocoevalcap ships and two CoreNLP jars that it does not."""

import json
import os
import re
import shutil
import tempfile
import urllib.request
import zipfile
from collections.abc import Callable, Sequence
from http.client import HTTPException
from pathlib import Path

import numpy as np

from captioning.metrics.java import JavaOptions, Unavailable, bundled_jar, find_java, run_java
from captioning.metrics.tokenizer import tokenize
from moco_common.errors import MocoError

CORENLP_URL = "https://nlp.stanford.edu/software/stanford-corenlp-full-2015-12-09.zip"
CORENLP_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
# SPICE writes its results with a script. Java 15 dropped its JavaScript engine, and Rhino takes its place.
_LAST_JAVA_WITH_JAVASCRIPT = 14
SYSTEM_JARS = Path("/usr/share/java")
_PARSING_ONCE = ["org.mozilla.javascript.tools.shell.Main", str(Path(__file__).with_name("spice.js"))]
# Our names for the kinds of tuple that SPICE scores, with its own.
PARTS = {
    "object": "Object",
    "attribute": "Attribute",
    "relation": "Relation",
    "count": "Cardinality",
    "colour": "Color",
}


def requirements(options: JavaOptions) -> tuple[str, list[Path]]:
    """The Java to run, and its class path."""
    java = find_java(options.spice_java or options.java, metric="SPICE")
    jar = bundled_jar("spice/spice-1.0.jar")
    folder = options.spice_jars
    if folder is None or not all((folder / name).is_file() for name in CORENLP_JARS):
        raise Unavailable(
            "SPICE needs the CoreNLP 3.6.0 jars, which are not installed. Run “moco fetch-spice”, "
            "or set MOCO_SPICE_JARS to a folder that holds them."
        )
    with tempfile.TemporaryDirectory() as scratch:
        banner = run_java(
            java,
            ["-XX:+DisplayVMOutputToStdout", "-Xinternalversion"],
            metric="SPICE",
            folder=Path(scratch),
            time_limit=options.time_limit,
        )
    class_path = [jar, jar.parent / "lib" / "*", *(folder.absolute() / name for name in CORENLP_JARS)]
    version = re.search(r"JRE \((?:1\.)?(\d+)", banner)
    if not version or int(version[1]) <= _LAST_JAVA_WITH_JAVASCRIPT:
        return java, class_path
    if not (rhino := sorted(folder.absolute().glob("rhino*.jar")) or list(SYSTEM_JARS.glob("rhino.jar"))):
        raise Unavailable(
            f"On Java {version[1]}, SPICE needs Rhino. Install it (Debian or Ubuntu: apt install "
            f"librhino-java), or put its jars rhino and rhino-engine in {folder}."
        )
    return java, class_path + rhino


def statistics(
    candidates: Sequence[str], references: Sequence[Sequence[str]], options: JavaOptions
) -> np.ndarray:
    """Return a row for each image: its F-score and a 1, and then the same pair for each of PARTS.

    A part's pair is two zeros if the image's references have no tuple of that kind.
    """
    java, class_path = requirements(options)
    requests: list[dict] = [
        {"image_id": image, "test": _line(candidate), "refs": [_line(caption) for caption in captions]}
        for image, (candidate, captions) in enumerate(zip(candidates, references, strict=True))
        if _line(candidate)  # An empty caption scores 0 without being parsed.
    ]
    rows = np.tile([0.0, 1.0, *[0.0, 0.0] * len(PARTS)], (len(candidates), 1))
    if not requests:
        return rows
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "in.json").write_text(json.dumps(requests))
        program = ["-Xmx8G", "-XX:+UseParallelGC", "-cp", os.pathsep.join(map(str, class_path))]
        # SPICE's own main class would parse an image's references again for each captioner of a study.
        is_repeated = len({tuple(request["refs"]) for request in requests}) < len(requests)
        program += (
            _PARSING_ONCE if is_repeated and "rhino" in class_path[-1].name else ["edu.anu.spice.SpiceScorer"]
        )
        arguments = ["in.json", "-out", "out.json", "-subset", "-silent"]
        run_java(java, program + arguments, metric="SPICE", folder=folder, time_limit=options.time_limit)
        try:
            answers = json.loads((folder / "out.json").read_bytes())
            scores = {int(answer["image_id"]): answer["scores"] for answer in answers}
            for request in requests:
                row = rows[request["image_id"]]
                own = scores[request["image_id"]]
                row[0] = own["All"]["f"] or 0.0
                for place, name in enumerate(PARTS.values(), start=1):
                    if (score := own.get(name, {}).get("f")) is not None:
                        row[2 * place : 2 * place + 2] = score, 1
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Unavailable(
                f"SPICE did not write a score for each image ({error!r}). Fetch the jars again."
            ) from error
    return rows


def part_scores(rows: np.ndarray) -> dict[str, float]:
    """Return the mean F-score for each kind of tuple that occurs, from `statistics`."""
    pairs = rows.sum(axis=0)[2:].reshape(-1, 2)
    return {name: float(total / count) for name, (total, count) in zip(PARTS, pairs, strict=False) if count}


def fetch_spice_jars(
    folder: Path, *, url: str = CORENLP_URL, progress: Callable[[int, int], None] | None = None
) -> list[Path]:
    """Download CoreNLP 3.6.0 (about 400 MB) and keep its two jars. `progress` gets bytes done and in all."""
    jars = [folder / name for name in CORENLP_JARS]
    if all(jar.is_file() for jar in jars):
        return jars
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as download:
            with urllib.request.urlopen(url, timeout=60) as response:
                total = int(response.headers.get("Content-Length", 0))
                while chunk := response.read(1 << 20):
                    download.write(chunk)
                    if progress:
                        progress(download.tell(), total)
            with zipfile.ZipFile(download) as archive:
                members = {name.rpartition("/")[2]: name for name in archive.namelist()}
                for jar in jars:
                    if jar.name not in members:
                        raise MocoError(f"The archive at {url} does not hold {jar.name}.")
                    partial = jar.with_suffix(".partial")
                    with archive.open(members[jar.name]) as source, partial.open("wb") as target:
                        shutil.copyfileobj(source, target)
                    partial.replace(jar)
    except (OSError, HTTPException, zipfile.BadZipFile) as error:
        raise MocoError(
            f"Could not fetch {url}: {error}. Download it on another machine, and put "
            f"{' and '.join(CORENLP_JARS)} in {folder}."
        ) from error
    return jars


def _line(caption: str) -> str:
    return " ".join(tokenize(caption))
