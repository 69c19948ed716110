"""The everyday pages and the searches on PostgreSQL, with a million made-up images and five million captions.

python -m benchmarks.million [--images N] [--keep FOLDER] [pages] [search] [recall]

With --keep, the database stays in that folder, and a later run uses it again. A million images take about
10 GB. `search` runs the real text encoders against made-up image vectors, so it measures time and memory.
`recall` compares the approximate index with exact search, and needs no database.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import django
import numpy as np
import psutil

from benchmarks.workload import SLUG, Client
from tests.live import PASSWORD, Server
from tests.services import Postgres

PAGE_MS, SEARCH_MS, RECALL, MEMORY_MB, REPEATS = 150, 500, 0.95, 4000, 7
RESTART_SECONDS = 20
FILTERS = [
    "split=train",
    "split=unassigned",
    "split=val",
    "captions=none",
    "captions=some",
    "captions=full",
    "count=0",
    "count=3",
    "status=submitted",
    "status=approved",
    "status=returned",
    "status=late",
    "status=included",
    "status=excluded",
    "origin=imported",
    "origin=typed",
    "origin=template",
    "guidelines=1",
    "privacy=checked",
    "privacy=hidden",
    "author=person3",
    "author=nobody",
    "words=13",
    "words=19",
    "words=3",
    "label=class+1",
    "label=class+140",
    "tag=daylight",
    "metadata=flight%3D90",
    "batch=2",
    "batch=20",
    "width=640",
    "width=4000",
    "height=640",
    "height=1",
    "finding=dark",
    "name=flight-90/",
    "name=flight-900/",
    "name=.jpg",
    "name=nothing",
    "q=a",
    "q=zebra",
    "q=site9x",
    "q=site20x",
    "q=site100x",
    "q=site5000x",
    "q=%22red+zebra+waits%22",
    "q=%22zebra+red%22",
    "q=zebra+site100x",
    "q=zebra+cow",
    "q=nothing",
]
POSTGRES = ["shared_buffers=1GB", "max_wal_size=4GB"]
DESCRIPTIONS = ["a dog", "a red bus at night", "two people", "a wooden fence", "a bird", "snow", "a horse"]
FILL = """
from benchmarks.made_up import fill
from captioning.embeddings.services import encode_pictures
from captioning.ml.encoders.names import DINOV2, SIGLIP2
from captioning.models import Learning
from django.db import connection, transaction
from PIL.Image import new
if not Dataset.objects.exists():
    with transaction.atomic():
        fill(%d, {name: encode_pictures([new("RGB", (9, 9))], name).shape[1] for name in (DINOV2, SIGLIP2)})
        Learning.change(Dataset.objects.get(), refresh=False, retrain=False)
        admin = User(username="admin", role="admin")
        admin.set_password(%r)
        admin.save()
    connection.cursor().execute("VACUUM ANALYZE")
from moco_site.people.services import create_token
Claim.objects.filter(state="open", is_rework=True).delete()  # what an interrupted run left
token = create_token(user=User.objects.get(username="person0"))
print(json.dumps([Image.objects.count(), Caption.objects.count(), token]))
"""


class Meter:
    """Times steps, with the CPU time of this process, the server and PostgreSQL, and watches their memory."""

    def __init__(self, postgres: Postgres) -> None:
        pid = int((postgres.folder / "data/postmaster.pid").read_text().split()[0])
        self.roots, self.peaks, self.misses = [psutil.Process(), psutil.Process(pid)], {}, []
        threading.Thread(target=self._watch, daemon=True).start()

    def _read(self, read: Callable[[psutil.Process], object]) -> Iterator:
        for process in (each for root in self.roots for each in [root, *root.children(recursive=True)]):
            with suppress(psutil.Error):
                yield read(process)

    def cpu(self) -> float:
        return sum(self._read(lambda process: sum(process.cpu_times()[:4])))

    def _watch(self) -> None:
        def peak(process: psutil.Process) -> tuple[str, float]:
            status = Path(f"/proc/{process.pid}/status")
            kilobytes = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
            command = process.cmdline()
            is_ours = "moco_site.server.child" in command
            name = " ".join(command[4:]).rstrip(" 0123456789") if is_ours else process.name()
            return name, int(kilobytes[1]) / 1000 if kilobytes else 0

        with suppress(psutil.Error):  # PostgreSQL has been stopped.
            while True:
                for name, megabytes in self._read(peak):
                    self.peaks[name] = max(megabytes, self.peaks.get(name, 0))
                time.sleep(1)

    @contextmanager
    def once(self, name: str) -> Iterator[None]:
        began, cpu = time.perf_counter(), self.cpu()
        yield
        print(f"{name}: {time.perf_counter() - began:.1f} s, {self.cpu() - cpu:.1f} CPU-seconds", flush=True)

    def repeated(self, name: str, step: Callable[[int], object], target: float) -> None:
        times, cpu = [], self.cpu()
        for number in range(REPEATS):
            began = time.perf_counter()
            step(number)
            times.append(1000 * (time.perf_counter() - began))
        median, cpu = statistics.median(times), 1000 * (self.cpu() - cpu) / REPEATS
        self.misses += [name] * (median > target)
        print(
            f"{name:<36} median {median:5.0f} ms, mean CPU {cpu:5.0f} ms" + " SLOW" * (median > target),
            flush=True,
        )


def pages(meter: Meter, admin: Client, annotator: Client) -> None:
    while not (claim := annotator.claim())["suggestions"]:  # Returned captions come before new images.
        annotator.send("POST", f"/api/v1/claims/{claim['id']}/submit/", b'{"text": "Written again."}')
    annotator.submit(claim)
    claims = []
    meter.repeated("claim", lambda _: claims.append(annotator.claim()), PAGE_MS)
    meter.repeated("submit", lambda number: annotator.submit(claims[number]), PAGE_MS)
    paths = {"Home": "/", "Overview": f"/datasets/{SLUG}/", "Team": f"/datasets/{SLUG}/team/"}
    paths["Record of work"] = f"/api/v1/datasets/{SLUG}/team/record/"
    paths["Record of work as CSV"] = f"/datasets/{SLUG}/team/?from=2000-01-01&download=csv"
    paths["Suggestions"] = f"/datasets/{SLUG}/suggestions/"
    paths |= {f"grid {query}": f"/datasets/{SLUG}/images/?{query}" for query in ["", *FILTERS]}
    for name, path in paths.items():
        if not name.startswith("grid "):
            with meter.once(f"{name}, first visit"):
                admin.send("GET", path)
        meter.repeated(name, lambda _, path=path: admin.send("GET", path), PAGE_MS)


def search(meter: Meter, admin: Client, server: Server) -> None:
    def find(query: str) -> None:
        while b"closest, best first" not in (page := admin.send("GET", f"/datasets/{SLUG}/images/?{query}")):
            job = admin.wait_for_job(int(re.findall(rb"/jobs/(\d+)/", page)[0]), 0.25)
            assert job["result"]["images"], job

    server.start_worker("interactive")
    with meter.once("First search by description"):
        find("about=anything")
    meter.repeated("search by description", lambda n: find(f"about={quote(DESCRIPTIONS[n])}"), SEARCH_MS)
    meter.repeated(
        "the same within one split", lambda n: find(f"about={quote(DESCRIPTIONS[n])}&split=train"), SEARCH_MS
    )
    with meter.once("First search by an image"):
        find("like=100")
    meter.repeated("search by an image", lambda n: find(f"like={n + 1}"), SEARCH_MS)

    for name, query in [("description", "about=a+boat"), ("an image", "like=200")]:
        worker = server.workers.pop()
        worker.terminate()
        worker.wait()
        began = time.perf_counter()
        server.start_worker("interactive")
        find(query)
        seconds = time.perf_counter() - began
        print(f"From the worker's restart to the first search by {name}: {seconds:.1f} s", flush=True)
        if seconds > RESTART_SECONDS:
            meter.misses.append(f"the first search by {name}")


def recall(images: int) -> bool:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from benchmarks.made_up import BLOCK, clustered
    from captioning.ml.neighbours.index import NeighbourIndex

    recalls = []
    for name, width, count, thorough in [("descriptions", 768, 300, True), ("neighbours", 128, 10, False)]:
        keys = np.empty((images, width), np.float16)
        for first in range(0, images, BLOCK):
            keys[first : first + BLOCK] = clustered(
                np.arange(first, min(first + BLOCK, images)), width, images
            )
        queries = clustered(np.arange(200), width, images, seed=1)
        if thorough:  # A text lies far from every image, and shares only a little with the ones that it fits.
            queries += 3 * np.random.default_rng(0).standard_normal(queries.shape, np.float32) / width**0.5
        scores = np.hstack(
            [queries @ keys[at : at + BLOCK].astype(np.float32).T for at in range(0, images, BLOCK)]
        )
        truth = [np.argpartition(-row, 10)[:10].copy() for row in scores]
        index, began = NeighbourIndex(keys), time.process_time()
        next(index.search(queries[:1], count))
        built = time.process_time()
        found = [rows[:10] for rows, _ in index.search(queries, count, thorough=thorough)]
        each = 1000 * (time.process_time() - built) / len(queries)
        recalls.append(np.mean([np.isin(*pair).mean() for pair in zip(truth, found, strict=True)]))
        print(
            f"Recall at 10 of {name}: {recalls[-1]:.3f}. "
            f"Built in {built - began:.0f} CPU-s, {each:.2f} CPU-ms a query"
        )
    return min(recalls) >= RECALL


def on_a_server(images: int, keep: Path | None, steps: list[str]) -> bool:
    with (
        tempfile.TemporaryDirectory() as name,
        Postgres(folder=keep, settings=POSTGRES) as postgres,
        closing(Server(Path(name), DATABASE_URL=postgres.url, MOCO_VLM="off")) as server,
    ):
        meter = Meter(postgres)
        with meter.once("Filling"):
            image_count, captions, token = server.python(FILL % (images, PASSWORD))
        print(f"{image_count:,} images, {captions:,} captions")
        meter.peaks.clear()
        admin = Client(server.start("--no-workers")).sign_in("admin")
        if "pages" in steps:
            pages(meter, admin, Client(server, token))
        if "search" in steps:
            search(meter, admin, server)
        time.sleep(1.5)  # for one more look at the memory
    print("Peak MB, with weights:", ", ".join(f"{name} {each:,.0f}" for name, each in meter.peaks.items()))
    print(f"Targets: pages {PAGE_MS} ms, searches {SEARCH_MS} ms, {MEMORY_MB:,} MB besides weights")
    print(f"Too slow: {', '.join(meter.misses) or 'none'}")
    return not meter.misses


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("steps", nargs="*", help="by default, all three")
    parser.add_argument("--images", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    steps = options.steps or ["pages", "search", "recall"]
    if unknown := set(steps) - {"pages", "search", "recall"}:
        parser.error(f"there is no step {min(unknown)}")
    passed = [on_a_server(options.images, options.keep, steps)] if steps != ["recall"] else []
    passed += [recall(options.images)] if "recall" in steps else []
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return all(passed)


if __name__ == "__main__":
    sys.exit(not main())
