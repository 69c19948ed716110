"""What heavy work costs the people who use a real server on SQLite meanwhile.

python -m benchmarks.heavy_work bulk   submits during a bulk replace at ten times MOCO's size
python -m benchmarks.heavy_work png    memory while eight 150-megapixel RGBA PNGs are opened at once
"""

import argparse
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

import psutil
from PIL import Image

from benchmarks.team import DONE, TODO, timed, workload
from benchmarks.workload import SLUG, Client, milliseconds
from tests.live import PASSWORD, Server

PEOPLE, PAUSE_SECONDS, SUBMIT_TARGET_MS = 4, 0.5, 500
PNGS, PNG_SIZE, MEMORY_TARGET_MB = 8, (12_500, 12_000), 1000


def bulk() -> bool:
    with workload(DONE * 10, TODO * 10, PEOPLE) as (server, tokens):
        server.moco("import", SLUG, server.folder / "captions")
        server.start("--no-workers").start_worker("default")
        admin = Client(server).sign_in("admin")
        replace = {"action": "replace", "find": "at", "replacement": "around", "mode": "word"}
        page = admin.form(f"/datasets/{SLUG}/images/bulk/", everything="on", **replace)
        job_id = int(re.findall(rb"/jobs/(\d+)/", admin.send("GET", page))[0])
        token, times = server.admin_token(), []
        server.job(job_id, token, until=lambda job: job["stage"] == "Saving the changes")

        def work(token: str) -> None:
            client = Client(server, token)
            while not job.done() and (claim := client.claim())["id"]:
                time.sleep(PAUSE_SECONDS)
                times.append(timed(lambda claim=claim: client.submit(claim)))

        started = time.perf_counter()
        with ThreadPoolExecutor(PEOPLE + 1) as pool:
            job = pool.submit(admin.wait_for_job, job_id, 1)
            list(pool.map(work, tokens))
        changed = job.result()["result"]["captions_changed"]
        print(f"{changed:,} captions were rewritten in {time.perf_counter() - started:.0f} s")
    p50, p95, longest = (milliseconds(times, share) for share in (0.5, 0.95, 1))
    print(f"{len(times):,} submits: p50 {p50:.0f} ms, p95 {p95:.0f} ms, longest {longest:.0f} ms")
    print(f"Target: p95 under {SUBMIT_TARGET_MS} ms")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return p95 < SUBMIT_TARGET_MS


def png() -> bool:
    """One web process takes all eight, which is the worst case."""
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Server(Path(folder), DATABASE_URL="", MOCO_WEB_PROCESSES="1")) as server,
    ):
        (images := server.folder / "images").mkdir()
        Image.new("RGBA", PNG_SIZE, (40, 120, 200, 128)).save(first := images / "0.png", compress_level=1)
        for number in range(1, PNGS):  # bytes after the end give each file a hash of its own
            (images / f"{number}.png").write_bytes(first.read_bytes() + bytes(number))
        server.moco("import", SLUG, images)
        server.moco("user", "add", "admin", "--role=admin", "--password-stdin", stdin=PASSWORD)
        server.start("--no-workers")
        clients, peaks = [Client(server).sign_in("admin") for _ in range(PNGS)], []
        family = psutil.Process(server.process.pid).children(recursive=True)
        for size in ("thumb", "view", "full"):
            for client in clients:
                client.connection.close()  # the server has dropped those that waited long
            started, peak = time.perf_counter(), 0
            with ThreadPoolExecutor(PNGS) as pool:
                answers = [
                    pool.submit(each.send, "GET", f"/images/{pk}/{size}.jpg")
                    for pk, each in enumerate(clients, 1)
                ]
                while wait(answers, 0.01).not_done:
                    peak = max(peak, *(each.memory_info().rss for each in family))
            assert all(answer.result().startswith(b"\xff\xd8") for answer in answers)
            peaks.append(peak / 1e6)
            print(
                f"{size:6}{peaks[-1]:6.0f} MB, {time.perf_counter() - started:.0f} s for all {PNGS}",
                flush=True,
            )
    print(f"Target: under {MEMORY_TARGET_MB} MB")
    return max(peaks) < MEMORY_TARGET_MB


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=["bulk", "png"])
    if not {"bulk": bulk, "png": png}[parser.parse_args().measure]():
        sys.exit("The target was missed.")


if __name__ == "__main__":
    main()
