from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.urls import reverse

from moco_site.people import services
from moco_site.server import packages
from moco_site.server.supervisor import Supervisor, address, host_names, listen
from worker.commands import MocoCommand
from worker.registry import QUEUES


class Command(MocoCommand):
    help = "Run the web server and the workers until Ctrl-C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 opens it to your network")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--no-workers", action="store_true", help="the workers run elsewhere")
        parser.add_argument(
            "--install",
            metavar="SCRIPT",
            help="a script to run meanwhile, which installs the models' packages",
        )

    def run(self, **options: Any) -> dict[str, Any]:
        if not 0 <= options["port"] <= 65535:
            self.wrong_usage("--port must be between 0 and 65535.")
        with listen(options["host"], options["port"]) as listener, Supervisor() as supervisor:
            packages.forget()
            if options["install"] and not options["no_workers"]:
                supervisor.start_installing(options["install"])
            supervisor.start_web(listener, host_names(options["host"]))
            for queue in () if options["no_workers"] else QUEUES:
                supervisor.start_worker(queue)
            url = settings.MOCO_PUBLIC_URL or address(listener)
            self.say(f"MOCO Studio is running at {url}/ (Ctrl-C stops it)")
            if not services.has_admin():
                link = reverse("first-admin", args=[services.setup_token()])
                self.say(f"Create the first admin with this one-time link: {url}{link}")
            supervisor.watch(with_periodic=True)
        return {}
