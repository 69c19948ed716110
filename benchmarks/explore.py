"""The grid, the images API, the searches and the duplicate search on large made-up datasets.

python -m benchmarks.explore [--images 100000] [--only pages|duplicates]

Each image has about five captions whose words follow Zipf's law, and a random vector near one of 500
centres. Times are medians through a real `moco serve`, with no ANALYZE. DATABASE_URL is ignored.
"""

import argparse
import itertools
import json
import random
import resource
import statistics
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from urllib.parse import quote

import numpy as np

from tests.live import Server

TEAM_SIZE = 7_949  # with 37,000 captions, the size of MOCO
CAPTIONS_AN_IMAGE = 37_000 / TEAM_SIZE
FUNCTION_WORDS = ["a", "the", "on", "in", "of", "with"]
DIFFERENT_CAPTIONS = 3000  # all are encoded once, so more would only lengthen the warm-up


def made_up_vectors(count: int, size: int) -> np.ndarray:
    chance = np.random.default_rng(0)
    centres, vectors = chance.standard_normal((500, size), np.float32), np.empty((count, size), np.float16)
    for first in range(0, count, 1000):
        block = vectors[first : first + 1000]
        block[:] = centres[chance.integers(500, size=len(block))] + 0.5 * chance.standard_normal(block.shape)
    return vectors


def fill(images: int) -> None:
    """Runs against the server's database. Prints a session, and words by their share of the images."""
    from django.db import transaction
    from django.test import Client

    from captioning.ml.encoders.names import DINOV2
    from datasets.core.spelling import dictionary
    from datasets.models import Caption, Dataset, Image, User, Vector
    from worker.db.bulk import insert_rows

    chance, words = random.Random(0), list(dictionary())[300:5300]
    weights = list(itertools.accumulate(1 / (rank + 5) for rank in range(len(words))))
    texts = [
        " ".join(chance.choices(FUNCTION_WORDS, k=4) + chance.choices(words, cum_weights=weights, k=6))
        for _ in range(DIFFERENT_CAPTIONS)
    ]
    with transaction.atomic():
        dataset = Dataset.objects.create(slug="made-up", name="Made up")
        columns = ["dataset_id", "name", "sha256", "width", "height", "split", "caption_count", "free_slots"]
        splits = chance.choices(["train", "val", "test"], [8, 1, 1], k=images)
        rows = [(dataset.pk, f"{n}.jpg", f"{n:064}", 640, 480, splits[n], 5, 0) for n in range(images)]
        insert_rows(Image, columns, rows)
        ids = list(dataset.images.order_by("id").values_list("id", flat=True))
        owners = [ids[int(n / CAPTIONS_AN_IMAGE)] for n in range(int(images * CAPTIONS_AN_IMAGE))]
        began = time.perf_counter()
        insert_rows(
            Caption, ["image_id", "text", "origin"], [(pk, chance.choice(texts), "imported") for pk in owners]
        )
        seconds = time.perf_counter() - began
        vectors = [(DINOV2, f"{n:064}", row.tobytes()) for n, row in enumerate(made_up_vectors(images, 768))]
        insert_rows(Vector, ["encoder", "sha256", "data"], vectors)
    client = Client()
    client.force_login(
        User.objects.create(username="admin", role="admin"), "django.contrib.auth.backends.ModelBackend"
    )
    queries = {"commonest content word": words[0], "100th word": words[99], "two words": " ".join(words[:2])}
    session = client.cookies["moco_session"].value
    print(json.dumps({"session": session, "queries": queries, "captions": len(owners), "seconds": seconds}))


def time_pages(images: int, *, with_description: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), DATABASE_URL="", MOCO_WEB_PROCESSES="1")
        made = server.python(f"from benchmarks.explore import fill; fill({images})")
        print(
            f"{images:,} images; {made['captions']:,} captions stored and indexed in {made['seconds']:.1f} s"
        )

        def get(path: str) -> tuple[float, bytes]:
            request = urllib.request.Request(
                server.url + path, headers={"Cookie": f"moco_session={made['session']}"}
            )
            began = time.perf_counter()
            with urllib.request.urlopen(request) as response:
                body = response.read()
            return 1000 * (time.perf_counter() - began), body

        def answered(description: str) -> float:
            began = time.perf_counter()
            while b"closest, best first" not in (body := get(f"{grid}?about={quote(description)}")[1]):
                assert b"Searching" in body, "The search failed."
            return 1000 * (time.perf_counter() - began)

        grid, api = "/datasets/made-up/images/", "/api/v1/datasets/made-up/images/"
        paths = {"API": api, "grid": grid, "grid, last page of train": f"{grid}?split=train&page=99999"}
        for name, query in {**made["queries"], "word in nearly every image": "a"}.items():
            paths |= {f"API, {name}": f"{api}?q={quote(query)}", f"grid, {name}": f"{grid}?q={quote(query)}"}
        try:
            server.start("--no-workers")
            times = {name: statistics.median(get(path)[0] for _ in range(11)) for name, path in paths.items()}
            if with_description:
                # Only this worker, and only now, so that nothing takes the processor from a timed page.
                server.start_worker("interactive")
                times["description, first"] = answered("a road")
                times["description, warm"] = statistics.median(answered(f"{n} red trucks") for n in range(9))
        finally:
            server.close()
    for name, milliseconds in times.items():
        print(f"  {name:<36}{milliseconds:8.0f} ms")
    return times


def duplicate_search_megabytes(images: int) -> float:
    """The step that looks at all pairs. Comparing pixels afterwards holds a fixed number of thumbnails."""
    from captioning.ml.analysis.duplicates import likely_pairs
    from captioning.ml.encoders.vectors import l2_normalize

    features, signatures = made_up_vectors(images, 768), l2_normalize(made_up_vectors(images, 128))
    began = time.perf_counter()
    pairs = likely_pairs(features, signatures, lambda *progress: None)
    peak = (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )
    print(
        f"Duplicate search: {len(pairs):,} pairs in {time.perf_counter() - began:.0f} s, peak {peak:.0f} MB"
    )
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--only", choices=["pages", "duplicates"])
    options, met = parser.parse_args(), {}
    if options.only != "duplicates":
        small = time_pages(TEAM_SIZE, with_description=False)
        large = time_pages(options.images, with_description=True)
        met = {
            "API under 40 ms": all(each < 40 for name, each in small.items() if name.startswith("API")),
            "API list within 1.5 times": large["API"] < 1.5 * small["API"],
            "grid under 100 ms": all(each < 100 for name, each in large.items() if name.startswith("grid")),
            "description under 500 ms": large["description, warm"] < 500,
        }
    if options.only != "pages":
        met["duplicate search under 1 GB"] = duplicate_search_megabytes(options.images) < 1000
    if missed := [name for name, is_met in met.items() if not is_met]:
        sys.exit(f"Missed: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
