from importlib import import_module

from django.apps import AppConfig

# Importing these registers their job kinds, captioners and signal receivers.
REGISTERING_MODULES = [
    "cleanup",
    "embeddings.jobs",
    "suggestions.jobs.precaption",
    "training.jobs.train",
    "training.jobs.preview",
    "training.jobs.upload",
    "training.jobs.occlusion",
    "knowledge.wikipedia",
    "studies.jobs",
    "evaluation.jobs",
    "audit.jobs",
    "search.jobs",
    "suggestions.jobs.refresh",
    "suggestions.jobs.steering",
    "suggestions.jobs.effort",
    "captioners.auto",
    "captioners.endpoint",
    "captioners.labels",
    "captioners.pretrained",
    "captioners.retrieval",
]


class CaptioningConfig(AppConfig):
    name = "captioning"

    def ready(self) -> None:
        for module in REGISTERING_MODULES:
            import_module(f"captioning.{module}")
