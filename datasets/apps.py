from importlib import import_module

from django.apps import AppConfig

# Importing these registers their job kinds and signal receivers.
REGISTERING_MODULES = [
    "demo.jobs",
    "importing.jobs",
]


class DatasetsConfig(AppConfig):
    name = "datasets"

    def ready(self) -> None:
        for module in REGISTERING_MODULES:
            import_module(f"datasets.{module}")
