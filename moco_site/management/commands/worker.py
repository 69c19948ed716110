from argparse import ArgumentParser
from typing import Any

from moco_site.server.supervisor import Supervisor
from worker.commands import MocoCommand
from worker.registry import QUEUES


class Command(MocoCommand):
    help = "Run workers, one for each queue, until Ctrl-C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--queues", default=",".join(QUEUES), help="default: %(default)s")

    def run(self, **options: Any) -> dict[str, Any]:
        queues = [queue.strip() for queue in options["queues"].split(",")]
        if unknown := [queue for queue in queues if queue not in QUEUES]:
            self.wrong_usage(f"There is no queue {unknown[0]!r}. The queues are {', '.join(QUEUES)}.")
        with Supervisor() as supervisor:
            for queue in queues:
                supervisor.start_worker(queue)
            self.say(f"Working on {', '.join(queues)} (Ctrl-C stops it)")
            supervisor.watch()
        return {}
