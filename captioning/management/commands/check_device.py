from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from captioning.ml.registry import METHODS, make_config
from datasets.demo.scenes import draw_scene
from moco_common.errors import MocoError
from moco_common.images import load_image
from worker.commands import MocoCommand

IMAGES = 12
BRIEF: dict[str, Any] = {
    "epochs": 2,
    "capsule_epochs": 1,
    "knowledge": False,
    "components": 3,
    "max_tokens": 20,
}


class Command(MocoCommand):
    help = "Train, caption and score every method briefly on the device, and compare with the CPU."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--method", choices=METHODS, action="append", help="default: all of them")

    def run(self, **options: Any) -> dict[str, Any]:
        from captioning.ml.device_check import compare_with_cpu
        from captioning.ml.devices import describe_device, pick_device

        device, scenes = pick_device(settings.MOCO_DEVICE), list(map(draw_scene, range(IMAGES)))
        pictures, captions = (
            [load_image(each.jpeg) for each in scenes],
            [list(each.captions) for each in scenes],
        )
        results = {}
        for method in options["method"] or [name for name in METHODS if name != "vlm" or settings.MOCO_VLM]:
            self.say(f"Checking {method} on {device}")
            changes = {
                name: value for name, value in BRIEF.items() if name in METHODS[method].config.settings()
            }
            if method == "vlm" and settings.MOCO_VLM:
                changes["encoder"] = settings.MOCO_VLM
            found = compare_with_cpu(make_config(method, "quick", changes), pictures, captions, device)
            if not found.agrees:
                raise MocoError(f"{method} gives other results on {device} than on the CPU: {found}.")
            results[method] = found._asdict()
        return {"device": describe_device(settings.MOCO_DEVICE), "methods": results}

    def describe(self, result: dict[str, Any]) -> str:
        return f"On {result['device']}, these agree with the CPU: {', '.join(result['methods'])}."
