from typing import Any

from django.conf import settings

from captioning.metrics import fetch_spice_jars
from worker.commands import MocoCommand


class Command(MocoCommand):
    help = "Download the CoreNLP jars that the SPICE metric needs (about 400 MB)."
    needs_database = False

    def run(self, **options: Any) -> dict[str, Any]:
        self.say(f"Fetching CoreNLP 3.6.0 into {settings.MOCO_SPICE_JARS}")
        return {"files": [str(jar) for jar in fetch_spice_jars(settings.MOCO_SPICE_JARS)]}

    def describe(self, result: dict[str, Any]) -> str:
        return "The jars are in place. `moco doctor` says whether SPICE can run."
