from importlib import import_module

from django.apps import AppConfig

from worker.registry import topic_modules


class DatasetsConfig(AppConfig):
    name = "datasets"

    def ready(self) -> None:
        # Importing these registers their job kinds and signal receivers.
        others = ["datasets.core.counts", "datasets.filtering.text_index"]
        for module in *topic_modules(self.name, "jobs"), *topic_modules(self.name, "todos"), *others:
            import_module(module)
