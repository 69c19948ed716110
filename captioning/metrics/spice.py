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
_NEWEST_JAVA = 14  # Java 15 dropped the JavaScript engine with which SPICE writes its results.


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
    if (version := re.search(r"JRE \((?:1\.)?(\d+)", banner)) and int(version[1]) > _NEWEST_JAVA:
        raise Unavailable(
            f"SPICE does not run on Java {version[1]}. Install Java 8 or 11 beside it, "
            "and set MOCO_SPICE_JAVA to its path."
        )
    return java, [jar, jar.parent / "lib" / "*", *(folder.absolute() / name for name in CORENLP_JARS)]


def statistics(
    candidates: Sequence[str], references: Sequence[Sequence[str]], options: JavaOptions
) -> np.ndarray:
    java, class_path = requirements(options)
    requests: list[dict] = [
        {"image_id": image, "test": _line(candidate), "refs": [_line(caption) for caption in captions]}
        for image, (candidate, captions) in enumerate(zip(candidates, references, strict=True))
        if _line(candidate)  # An empty caption scores 0 without being parsed.
    ]
    rows = np.tile([0.0, 1.0], (len(candidates), 1))
    if not requests:
        return rows
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "cache").mkdir()
        (folder / "in.json").write_text(json.dumps(requests))
        program = ["-Xmx8G", "-cp", os.pathsep.join(map(str, class_path)), "edu.anu.spice.SpiceScorer"]
        arguments = ["in.json", "-cache", "cache", "-out", "out.json", "-silent"]
        run_java(java, program + arguments, metric="SPICE", folder=folder, time_limit=options.time_limit)
        try:
            answers = json.loads((folder / "out.json").read_bytes())
            scores = {int(answer["image_id"]): answer["scores"]["All"]["f"] for answer in answers}
            for request in requests:
                rows[request["image_id"], 0] = scores[request["image_id"]] or 0.0
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Unavailable(
                f"SPICE did not write a score for each image ({error!r}). "
                "Set MOCO_SPICE_JAVA to Java 8 or 11, and fetch the jars again."
            ) from error
    return rows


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
