from importlib import import_module

from django.apps import AppConfig

from worker.registry import topic_modules

# Besides each topic's `jobs`, these register their job kinds, captioners, counts and signal receivers.
REGISTERING_MODULES = [
    "audit.copies",
    "audit.fits",
    "cleanup",
    "devices",
    "evaluation.history",
    "knowledge.wikipedia",
    "knowledge.wordnet",
    "search.stored",
    "suggestions.selectors",
    "captioners.auto",
    "captioners.endpoint",
    "captioners.labels",
    "captioners.pretrained",
    "captioners.retrieval",
    "captioners.vlm",
]


class CaptioningConfig(AppConfig):
    name = "captioning"

    def ready(self) -> None:
        others = [f"captioning.{module}" for module in REGISTERING_MODULES]
        for module in *topic_modules(self.name, "jobs"), *topic_modules(self.name, "todos"), *others:
            import_module(module)
