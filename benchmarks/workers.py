"""Two single-thread workers against one, encoding the same images over Redis and PostgreSQL.

python -m benchmarks.workers          the speed-up, with the real image encoder on drawn images
python -m benchmarks.workers --kill   also kills the helper in the middle of a third run

It needs two idle cores. Each worker has loaded the encoder before it is timed.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
import psycopg2

from tests.live import Server, wait_until, write_scenes
from tests.services import Postgres, Redis

TARGET = 1.7
START = """
from captioning.embeddings.jobs import start_vectors
Vector.objects.filter(sha256__in=Image.objects.filter(dataset__slug=%(slug)r).values("sha256")).delete()
print(start_vectors(Dataset.objects.get(slug=%(slug)r)).pk)
"""


class Team:
    def __init__(self, server: Server) -> None:
        self.server, self.connection = server, psycopg2.connect(server.environment["DATABASE_URL"])
        self.connection.autocommit = True

    def ask(self, sql: str, *values: object) -> list[tuple]:
        time.sleep(0.2)  # asking more often would take time from the workers
        with self.connection.cursor() as cursor:
            cursor.execute(sql, values)
            return cursor.fetchall()

    def add_worker(self) -> None:
        self.server.start_worker("models")
        wait_until(lambda: len(self.ask("SELECT id FROM worker_worker")) == len(self.server.workers))

    def cpu_seconds(self) -> float:
        processes = [child for each in self.server.workers for child in psutil.Process(each.pid).children()]
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    def start(self, slug: str) -> int:
        return self.server.python(START % {"slug": slug})

    def finish(self, job: int) -> tuple[float, str]:
        """Wait for a job, and return its seconds and its log."""
        columns = "status, error, EXTRACT(epoch FROM finished_at - started_at), log"
        sql = f"SELECT {columns} FROM worker_job WHERE id = %s AND finished_at IS NOT NULL"
        ((status, error, seconds, log),) = wait_until(lambda: self.ask(sql, job), 3600)
        assert status == "done", error
        return float(seconds), log

    def timed(self, images: int) -> float:
        self.finish(self.start("warm-up"))
        before = self.cpu_seconds()
        seconds, _ = self.finish(self.start("scenes"))
        print(
            f"Workers: {len(self.server.workers)}. {images} images in {seconds:.1f} s "
            f"({images / seconds:.1f} a second), {self.cpu_seconds() - before:.1f} CPU-seconds"
        )
        return seconds

    def survives_a_kill(self) -> bool:
        job = self.start("scenes")
        ((helper,),) = wait_until(lambda: self.ask("SELECT worker FROM worker_part WHERE status = 'running'"))
        psutil.Process(int(helper.rpartition(":")[2])).kill()
        redone = self.finish(job)[1].count("done again")
        ((missing,),) = self.ask(
            "SELECT COUNT(*) FROM datasets_image WHERE sha256 NOT IN (SELECT sha256 FROM datasets_vector)"
        )
        print(f"After a helper was killed: parts done again {redone}, images without a vector {missing}")
        return redone == 1 and not missing


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--images", type=int, default=288)
    parser.add_argument("--kill", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Postgres(durable=True) as postgres, Redis() as redis:
        services = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
        limits = {"OMP_NUM_THREADS": "1", "MOCO_DEVICE": "cpu", "MOCO_IMAGE_TEXT_MODEL": "off"}
        with closing(Server(folder := Path(name), **services, **limits)) as server:
            server.moco("import", "scenes", write_scenes(folder / "scenes", 0, options.images) / "images")
            server.moco("import", "warm-up", write_scenes(folder / "warm-up", 0, 32) / "images")
            team, seconds = Team(server), []
            for _ in range(2):
                team.add_worker()
                seconds.append(team.timed(options.images))
            print(f"Two workers are {seconds[0] / seconds[1]:.2f} times as fast. Target: {TARGET}")
            print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
            return (not options.kill or team.survives_a_kill()) and seconds[0] / seconds[1] >= TARGET


if __name__ == "__main__":
    sys.exit(not main())
