"""What the supervisor runs: `web DESCRIPTOR`, `worker QUEUE` or `install SCRIPT`."""

import gc
import os
import signal
import sys
import threading
from typing import Any

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication

from moco_site.server import packages


class WebServer(BaseApplication):
    def __init__(self, descriptor: str) -> None:
        self.descriptor = descriptor
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self.descriptor}",
            "workers": settings.MOCO_WEB_PROCESSES,
            "worker_class": "gthread",
            "threads": 8,
            "keepalive": 30,
            "timeout": 120,
            "graceful_timeout": 3,
            "preload_app": True,
            "control_socket_disable": True,
            "loglevel": "warning",
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        application = get_wsgi_application()
        get_resolver().check()  # imports every view now, so that the first request does not wait for it
        gc.freeze()  # What is loaded by now stays, so the collector need not walk it again and again.
        return application


def _end_with_supervisor() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def main(role: str, argument: str) -> None:
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    if role == "web":
        WebServer(argument).run()
    elif role == "install":
        os.nice(19)
        packages.install(argument)
        signal.pause()  # The supervisor would start it again if it ended.
    else:
        if argument != "default":
            packages.wait_until_installed()
        # People at the editor come first, then the jobs that they wait for, then models.
        os.nice(19 if argument in ("models", "training") else 10)
        django.setup()
        from worker.tasks import run_worker

        # By default, collecting garbage takes a fifth of an import's time.
        gc.freeze()
        gc.set_threshold(20_000)
        run_worker(queue=argument)


if __name__ == "__main__":
    main(*sys.argv[1:])
