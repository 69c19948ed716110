from importlib import import_module

from django.apps import AppConfig

# Importing these registers their job kinds and signal receivers.
REGISTERING_MODULES = [
    "curation.jobs",
    "curation.services.findings",
    "curation.text_index",
    "core.deletion",
    "demo.jobs",
    "exporting.jobs",
    "importing.jobs",
    "labels.jobs",
]


class DatasetsConfig(AppConfig):
    name = "datasets"

    def ready(self) -> None:
        for module in REGISTERING_MODULES:
            import_module(f"datasets.{module}")
