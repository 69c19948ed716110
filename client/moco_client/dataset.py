"""The usual steps on one dataset. Each waits for its job, and takes its route's other options by name."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast
from uuid import uuid4

from moco_client.answers import Evaluation, Image, ImportReport, Model
from moco_client.connection import Connection
from moco_client.uploads import list_files, send_files

IMAGES_PER_PUSH = 200


class Dataset:
    def __init__(self, connection: Connection, slug: str) -> None:
        self.connection = connection
        self.slug = slug
        self.path = f"datasets/{slug}/"

    def __repr__(self) -> str:
        return f"Dataset({self.slug!r})"

    def run(self, route: str, /, **options: Any) -> tuple[int, dict[str, Any]]:
        """Start a job at a route of the dataset, and wait. Return the id of what it made, and its result."""
        started = self.connection.post(self.path + route, **options)
        return started["id"], self.connection.wait(started["job"])

    def upload(self, source: str | os.PathLike[str], **options: Any) -> ImportReport:
        """Upload and import a folder, a zip or one file. Check `problems` in the report."""
        upload = str(uuid4())
        send_files(
            self.connection, f"{self.path}uploads/{upload}/", list_files(Path(source).expanduser().resolve())
        )
        return cast(ImportReport, self.run("imports/", upload=upload, **options)[1])

    def images(self, *, details: bool = False, **filters: Any) -> Iterator[Image]:
        """Yield the images that pass the grid's filters. `details` adds labels, tags and suggestions."""
        return self.connection.pages(f"{self.path}images/", details=details, **filters)

    def search(self, description: str, **filters: Any) -> list[int]:
        """Return the ids of the images that a description fits best, best first."""
        return self.run("searches/", about=description, filters=filters)[1]["images"]

    def split(self, **options: Any) -> dict[str, int]:
        """Split by `ratios` or `counts`, each a list for train, val and test. Return each split's size."""
        return self.connection.post(f"{self.path}splits/", **options)["splits"]

    def release(self, version: str, notes: str = "") -> dict[str, Any]:
        """Freeze the dataset under a version, which `export` then takes as `release`."""
        return self.connection.post(f"{self.path}releases/", version=version, notes=notes)

    def precaption(self, model: str | int = "auto", **options: Any) -> dict[str, Any]:
        """Write suggestions with one of the server's captioners."""
        return self.run("precaptions/", model=str(model), **options)[1]

    def suggest(self, model: str, texts: Mapping[Any, str | Sequence[str]]) -> int:
        """Store your own model's suggestions, best first, by image id or file name. Return how many."""
        images = list(texts.items())
        stored = 0
        for first in range(0, len(images), IMAGES_PER_PUSH):
            suggestions = [
                {**({"name": image} if isinstance(image, str) else {"image": int(image)}), "text": text}
                for image, own in images[first : first + IMAGES_PER_PUSH]
                for text in ([own] if isinstance(own, str) else own)
            ]
            stored += self.connection.post(f"{self.path}suggestions/", model=model, suggestions=suggestions)[
                "suggestions_added"
            ]
        return stored

    def train(self, method: str, preset: str = "quick", **settings: Any) -> Model:
        """Train a model, with any changes to the preset's settings."""
        model_id, _ = self.run("models/", method=method, preset=preset, settings=settings)
        return self.connection.get(f"models/{model_id}/")

    def evaluate(self, model: str | int, split: str = "test", **options: Any) -> Evaluation:
        """Score a captioner, by its name, or a trained model, by its id."""
        evaluation_id, _ = self.run("evaluations/", model=str(model), split=split, **options)
        return self.connection.get(f"evaluations/{evaluation_id}/")

    def audit(self) -> list[dict[str, Any]]:
        """Run the audit, and return the open findings."""
        self.run("audits/")
        return list(self.connection.pages(f"{self.path}findings/"))

    def export(self, to: str | os.PathLike[str], format: str = "coco", **options: Any) -> Path:
        """Export the dataset, download the zip to the path `to`, and return that path."""
        export_id, _ = self.run("exports/", format=format, **options)
        return self.connection.download(f"exports/{export_id}/download/", to)
