"""Throwaway PostgreSQL, Redis, S3 and chat servers on loopback.

`python -m tests.services COMMAND…` runs a command with TEST_DATABASE_URL pointing at a new PostgreSQL.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.live import migrate, wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def postgres_programs():
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    return next((Path(path).resolve().parent for path in found if path), None)


class Postgres:
    """With a `folder`, its data stays there for the next time."""

    def __init__(self, *, durable=False, folder=None, settings=()):
        self.kept = folder
        self.port = free_port()
        self.url = f"postgres://moco@127.0.0.1:{self.port}/postgres"
        self.options = f"-p {self.port} -h 127.0.0.1 -k '' -c max_connections=300" + " -F" * (not durable)
        self.options += "".join(f" -c {each}" for each in settings)

    def __enter__(self):
        self.folder = (self.kept or Path(tempfile.mkdtemp(prefix="moco-postgres-"))).absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if not (self.folder / "data").exists():
            if self.user:
                shutil.chown(self.folder, self.user)
            self._run(
                "initdb", "--username=moco", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "-N"
            )
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        if not self.kept:
            shutil.rmtree(self.folder)

    def start(self):
        self._run("pg_ctl", "start", "--log", self.folder / "log", "--options", self.options)

    def stop(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--mode=fast")

    def _run(self, program, *arguments):
        command = [postgres_programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


class Redis:
    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
        wait_until(lambda: is_listening(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def listening(command, port, folder, **environment):
    """Run a server in `folder` for as long as the block lasts, which starts once its port answers."""
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, env=os.environ | environment)
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port), 180)
        assert process.poll() is None, (folder / "server.log").read_text()
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def seaweedfs(folder, **keys):
    """An S3 server that knows only the given AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."""
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.{kind}": free_port() for part in parts for kind in ("port", "port.grpc")}
    command = ["weed", "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-master.peers=none", "-s3.port.iceberg=0"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=100MiB"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    return listening(command, ports["s3.port"], folder, **keys)


def transformers_server(folder, model):
    """An OpenAI-compatible server for the model in the folder `model`."""
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--host=127.0.0.1"]
    command += [f"--port={(port := free_port())}", "--device=cpu", "--dtype=float32"]
    return listening(command, port, folder, HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")


if __name__ == "__main__":
    with Postgres() as postgres:
        # Every new database is a copy of template1, so no live server or pytest worker has to migrate.
        with tempfile.TemporaryDirectory() as folder:
            migrate(Path(folder), postgres.url.removesuffix("postgres") + "template1")
        status = subprocess.call(sys.argv[1:], env=os.environ | {"TEST_DATABASE_URL": postgres.url})
    sys.exit(status)
