from importlib import import_module

from django.apps import AppConfig

# Importing these registers their job kinds, captioners and signal receivers.
REGISTERING_MODULES = [
    "cleanup",
    "vectors",
    "precaption.jobs",
    "training.runs",
    "training.trying",
    "training.uploads",
    "training.occlusion",
    "knowledge.wikipedia",
    "studies.runs",
    "evaluation.jobs",
    "audit.jobs",
    "search.jobs",
    "learning.refresh",
    "learning.steering",
    "learning.effort",
    "starters.endpoint",
]


class CaptioningConfig(AppConfig):
    name = "captioning"

    def ready(self) -> None:
        for module in REGISTERING_MODULES:
            import_module(f"captioning.{module}")
