"""Speed on a MOCO-sized dataset, through a real server on the embedded default, beside Label Studio's.

python -m benchmarks.team [--peer FILE]   our figures; with FILE, beside Label Studio's from this machine
python -m benchmarks.team --scale         claim, submit and list at ten times the size
python -m benchmarks.team --postgres      200 annotators at one caption every 5 s, on PostgreSQL
"""

import argparse
import json
import random
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.workload import SLUG, Client, milliseconds, prepare, write_captions
from tests.chromium import sign_in
from tests.editor_steps import submit
from tests.live import Server, wait_until
from tests.services import Postgres

DONE, TODO = 7449, 500
LIST, SEARCH = f"/api/v1/datasets/{SLUG}/images/", f"/api/v1/datasets/{SLUG}/images/?q=zebra"
# Each measure's unit, how many times better ours must be, and the keys of the peer's report to add up.
MEASURES = {
    "submit to next image": ("ms", 20, ["browser.accept.submit_to_ready.p50_ms"]),
    "claim and submit": ("ms", 20, ["one_client.next.p50_ms", "one_client.submit.p50_ms"]),
    "submits a second": ("/s", 20, ["concurrent_flat_out.successful_submits_per_s"]),
    "list page": ("ms", 20, ["data_manager.first_page.p50_ms"]),
    "text search": ("ms", 20, ["after_sqlite_analyze.caption_filter.p50_ms"]),
    "import": ("s", 10, ["import.seconds"]),
    "export": ("s", 20, ["export_json.seconds"]),
}
# The time from a key to the first frame in which another image is decoded and the text box takes input.
WATCH = """() => {
  window.waits = [];
  const picture = () => document.querySelector("#canvas img");
  addEventListener("keydown", async ({ timeStamp }) => {
    const before = picture().src;
    do await new Promise(requestAnimationFrame);
    while (!picture() || picture().src === before || document.activeElement.id !== "text");
    await picture().decode();
    waits.push((performance.now() - timeStamp) / 1000);
  }, true);
}"""
SCRIPT_BYTES = """() => performance.getEntriesByType("resource")
  .filter(({ name }) => name.endsWith(".js")).reduce((sum, file) => sum + file.decodedBodySize, 0)"""
QUERY_COUNTS = f"""
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
client = Client(headers={{"host": "localhost"}})
client.force_login(User.objects.get(username="person0"), "django.contrib.auth.backends.ModelBackend")
counts = []
def counted(call, *arguments):
    with CaptureQueriesContext(connection) as queries:
        answer = call(*arguments).json()
    counts.append(len(queries))
    return answer
claim = counted(client.post, "/api/v1/datasets/{SLUG}/claims/")
counted(client.post, f"/api/v1/claims/{{claim['id']}}/submit/", {{"text": "Counted."}})
counted(client.get, "{LIST}")
print(counts)
"""


def timed(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


@contextmanager
def workload(done: int, todo: int, people: int, database: str = "") -> Iterator[tuple[Server, list[str]]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Server(Path(folder), DATABASE_URL=database)) as server,
    ):
        tokens = prepare(server, done + todo, people)
        write_captions(server.folder / "captions", done, todo)
        yield server, tokens


def cycles(client: Client, count: int = 100) -> tuple[list[float], list[float]]:
    claims, submits = [], []
    for _ in range(count):
        started = time.perf_counter()
        claim = client.claim()
        claims.append(time.perf_counter() - started)
        submits.append(timed(lambda claim=claim: client.submit(claim)))
    return claims, submits


def page_time(client: Client, path: str) -> float:
    return milliseconds([timed(lambda: client.send("GET", path)) for _ in range(40)])


def raise_target(server: Server, target: int) -> None:
    """The 500 open images would be used up in seconds, so each gets more slots."""
    server.python(
        "from datasets.core.services import change_settings\n"
        f"change_settings(dataset=Dataset.objects.get(), captions_per_image={target})"
    )


def in_the_browser(server: Server, submits: int) -> tuple[float, float, int]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=server.url, viewport={"width": 1440, "height": 900})
        page.goto(f"/datasets/{SLUG}/caption/")
        sign_in(page, "person1")
        page.wait_for_load_state("networkidle")
        script_bytes = page.evaluate(SCRIPT_BYTES)
        page.evaluate(WATCH)
        sent = []
        for _ in range(submits):
            sent.append([page.locator("#image-name").inner_text(), page.locator("#text").input_value()])
            submit(page)
            time.sleep(1)
        waits = page.evaluate("waits")
    saved = (
        "Caption.objects.filter(author__username='person1').order_by('id').values_list('image__name', 'text')"
    )
    assert server.python(f"print(json.dumps(list({saved})))") == sent and len(waits) == submits
    return milliseconds(waits), milliseconds(waits, 0.95), script_bytes


def flat_out(server: Server, tokens: list[str], seconds: float = 15) -> float:
    def work(token: str) -> int:
        client, count = Client(server, token), 0
        while time.perf_counter() < started + seconds and (claim := client.claim())["id"]:
            client.send(
                "POST", f"/api/v1/claims/{claim['id']}/submit/", b'{"text": "Caption %d"}' % claim["id"]
            )
            count += 1
        return count

    started = time.perf_counter()
    with ThreadPoolExecutor(len(tokens)) as pool:
        return sum(pool.map(work, tokens)) / (time.perf_counter() - started)


def export_and_download(admin: Client) -> None:
    page = admin.form(
        f"/datasets/{SLUG}/export/", format="coco", splits=["train", "val", "test", "unassigned"]
    )
    job_id = int(re.findall(rb"/jobs/(\d+)/", admin.send("GET", page))[0])
    admin.wait_for_job(job_id)
    admin.send("GET", re.findall(rf'href="({page}[^"]+)"', admin.send("GET", page).decode())[0])


def web_memory(server: Server) -> float:
    family = psutil.Process(server.process.pid).children(recursive=True)
    return max(each.memory_info().rss for each in family if "web" in each.cmdline()) / 1e6


def read_peer(file: Path) -> dict[str, float]:
    """Return the peer's figure for each measure that its JSON report holds. A failed section holds none."""
    try:
        report = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise SystemExit(f"Cannot read the peer's report {file}: {error}") from error
    figures = {}
    for name, (_, _, paths) in MEASURES.items():
        with suppress(KeyError, TypeError):
            figures[name] = sum(reduce(getitem, path.split("."), report) for path in paths)
    if not figures:
        raise SystemExit(f"{file} holds none of the peer's figures, such as import.seconds.")
    return figures


def table(ours: dict[str, float], theirs: dict[str, float]) -> Iterator[str]:
    """Yield a line for each measure. It has a ratio only where the peer was measured."""
    yield f"{'':22}{'ours':>12}" + (f"{'Label Studio':>16}{'ratio':>8}{'target':>8}" if theirs else "")
    for name, (unit, target, _) in MEASURES.items():
        line = f"{name:22}{ours[name]:9.1f} {unit:2}"
        if theirs.get(name):
            ratio = ours[name] / theirs[name] if unit == "/s" else theirs[name] / ours[name]
            line += f"{theirs[name]:13.1f} {unit:2}{ratio:8.1f}{target:8}" + "  MISSED" * (ratio < target)
        elif theirs:
            line += f"{'not measured':>16}"
        yield line


def compare(theirs: dict[str, float], submits: int) -> None:
    ours = {}
    with workload(DONE, TODO, 8) as (server, tokens):
        admin = Client(server.start()).sign_in("admin")
        wait_until(lambda: b"No worker" not in admin.send("GET", "/workers/"))
        job = admin.wait_for_job(admin.upload(sorted((server.folder / "captions").iterdir())))
        ours["import"] = admin.upload_seconds + time.perf_counter() - admin.confirmed_at
        assert job["result"]["captions_added"] == 5 * DONE
        ours["export"] = timed(lambda: export_and_download(admin))
        client = Client(server, tokens[0])
        ours["list page"], ours["text search"] = page_time(client, LIST), page_time(client, SEARCH)
        ours["claim and submit"] = sum(map(milliseconds, cycles(client)))
        ours["submit to next image"], slow_submit, script_bytes = in_the_browser(server, submits)
        raise_target(server, 6)
        ours["submits a second"] = flat_out(server, tokens)
        overfilled = server.python(
            "from django.db.models import Count\n"
            "print(Image.objects.annotate(n=Count('captions')).filter(n__gt=6).count())"
        )
        memory = web_memory(server)
    print(*table(ours, theirs), sep="\n")
    print(f"Submit to next image, p95: {slow_submit:.1f} ms; all {submits} were found saved")
    print(f"Images given to too many people: {overfilled}")
    print(f"JavaScript on the editor page: {script_bytes / 1000:.0f} KB (target: under 150)")
    print(f"Largest web process afterwards: {memory:.0f} MB (target: under 150)")


def scale() -> None:
    rows = []
    for times in (1, 10):
        with workload(DONE * times, TODO * times, 1) as (server, tokens):
            server.moco("import", SLUG, server.folder / "captions")
            client = Client(server.start("--no-workers"), tokens[0])
            cycles(client, 20)
            rows.append([*map(milliseconds, cycles(client, 200)), page_time(client, LIST)])
            queries = server.python(QUERY_COUNTS)
            print(f"{(DONE + TODO) * times:,} images: queries for claim, submit and list {queries}")
    for name, small, large in zip(("claim", "submit", "list"), *rows, strict=True):
        print(
            f"{name:7}{small:6.1f} ms, then {large:6.1f} ms: {large / small:.2f} times (target: 1.5 at most)"
        )


def on_postgres(people: int = 200, pause: float = 5, seconds: float = 45) -> None:
    with Postgres(durable=True) as postgres, workload(DONE, TODO, people, postgres.url) as (server, tokens):
        server.moco("import", SLUG, server.folder / "captions")
        raise_target(server, 6)
        server.start()
        time.sleep(5)
        claims, submits = [], []

        def work(token: str) -> None:
            client, chance = Client(server, token), random.Random(token)
            time.sleep(chance.uniform(0, pause))
            while time.perf_counter() < started + seconds:
                began = time.perf_counter()
                claim = client.claim()
                claims.append(time.perf_counter() - began)
                time.sleep(pause * chance.uniform(0.5, 1.5))
                body, path = b'{"text": "Caption %d"}' % claim["id"], f"/api/v1/claims/{claim['id']}/submit/"
                submits.append(timed(lambda body=body, path=path: client.send("POST", path, body)))

        started = time.perf_counter()
        with ThreadPoolExecutor(people) as pool:
            list(pool.map(work, tokens))
    for name, times in (("claim", claims), ("submit", submits)):
        p50, p95 = milliseconds(times), milliseconds(times, 0.95)
        print(f"{len(times):,} × {name}: p50 {p50:.0f} ms, p95 {p95:.0f} ms (target: under 100)")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peer", type=Path, help="the JSON report of a Label Studio run; see MEASURES")
    parser.add_argument("--submits", type=int, default=200, help="in the browser, a second apart")
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    if options.scale:
        scale()
    elif options.postgres:
        on_postgres()
    else:
        compare(read_peer(options.peer) if options.peer else {}, options.submits)


if __name__ == "__main__":
    main()
