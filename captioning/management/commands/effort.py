from argparse import ArgumentParser
from typing import Any

from captioning.effort.jobs import HELD_OUT, start_replay
from datasets.core.selectors import get_dataset_by_slug
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Replay a split's captions through the editor's help, and count the keystrokes saved."
    can_queue = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("dataset")
        parser.add_argument("--split", choices=HELD_OUT, default="test")

    def run(self, **options: Any) -> dict[str, Any]:
        dataset = get_dataset_by_slug(options["dataset"])
        return self.finish(start_replay(dataset=dataset, split=options["split"], foreground=self.foreground))

    def describe(self, result: dict[str, Any]) -> str:
        live = result["keystrokes_saved_live"]
        return (
            f"{result['keystrokes_saved']:.1%} of keystrokes saved on {result['captions']:,} captions: "
            f"{result['keystrokes']:,} keys instead of {result['keystrokes_unaided']:,}."
            + (f" With the tuned model's live help, {live:.1%}." if live is not None else "")
        )
