from typing import Any

from datasets.demo.jobs import start_demo
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Draw a small synthetic dataset to try things on."
    can_queue = True

    def run(self, **options: Any) -> dict[str, Any]:
        return self.finish(start_demo(foreground=self.foreground))
