from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from captioning.ml.encoders.names import SMOLVLM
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
        parser.add_argument(
            "--benchmark",
            action="store_true",
            help="also time the vision-language model",
        )

    def run(self, **options: Any) -> dict[str, Any]:
        from captioning.ml.device_benchmark import compare_speeds
        from captioning.ml.device_check import MAX_LOG_ODDS_DIFFERENCE, checker_difference, compare_with_cpu
        from captioning.ml.devices import describe_device, pick_device

        device = pick_device(settings.MOCO_DEVICE)
        scenes = list(map(draw_scene, range(IMAGES)))
        pictures = [load_image(scene.jpeg) for scene in scenes]
        captions = [list(scene.captions) for scene in scenes]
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
        result: dict[str, Any] = {"device": describe_device(settings.MOCO_DEVICE), "methods": results}
        if "vlm" in results:
            self.say(f"Checking the checker of suggestions on {device}")
            difference = checker_difference(settings.MOCO_VLM or SMOLVLM, pictures[0], captions[0], device)
            if difference > MAX_LOG_ODDS_DIFFERENCE:
                raise MocoError(f"The checker's log-odds on {device} are {difference:.2f} from the CPU's.")
            result["checker_difference"] = difference
        if options["benchmark"]:
            self.say(f"Timing the vision-language model on {device}")
            result["speeds"] = compare_speeds(settings.MOCO_VLM or SMOLVLM, pictures, device)._asdict()
        return result

    def describe(self, result: dict[str, Any]) -> str:
        text = f"On {result['device']}, these agree with the CPU: {', '.join(result['methods'])}."
        if speeds := result.get("speeds"):
            text += (
                f" In batches of {speeds['batch']}, it writes for {speeds['ours']:.1f} images a second,"
                f" and for {speeds['checked']:.1f} with their checks."
                f" Plain transformers writes for {speeds['plain']:.1f}."
            )
        return text
