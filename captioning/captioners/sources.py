"""The captioners whose candidates `auto` ranks, and the model that checks them."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from captioning.captioners.base import Captioner
from captioning.captioners.checking.base import Checker
from captioning.captioners.checking.choice import checker_named, checker_names
from captioning.captioners.generations import samples_of
from captioning.captioners.labels import labels_obstacle
from captioning.captioners.registry import find_captioner
from captioning.captioners.trained import TrainedCaptioner
from captioning.embeddings.weights import has_local_weights
from captioning.ml.data import Check
from captioning.ml.errors import ModelUnavailable
from captioning.models import Learning
from captioning.retrieval.candidates import SEEING, Source
from captioning.training.services.current_model import current_model
from datasets.core.suggestions import SuggestionDraft
from datasets.labels.wording import get_wording
from datasets.models import Dataset, Label, Snapshot
from datasets.snapshots.services import FrozenImage
from worker.context import JobContext


class Sources:
    """One that cannot be loaded, or fails later, is left out. The others go on, and `missing` says why."""

    def __init__(self, dataset: Dataset, job: JobContext) -> None:
        self.dataset = dataset
        self.missing: list[str] = []
        self.failed_at: float | None = None
        self.writers: dict[Source, Captioner] = {}
        self._untried_checkers = checker_names(dataset)
        self.checker = self._next_checker(job)
        self._load_writers(job)

    def write(
        self, source: Source, images: Sequence[FrozenImage], job: JobContext
    ) -> dict[int, list[SuggestionDraft]]:
        """Return one source's samples by image id, or none if it fails."""
        writer = self.writers[source]
        with self._noting_failure(job):
            if source == Source.LABELS:
                return dict(zip((image.id for image in images), writer.caption(images, job), strict=True))
            return samples_of(writer, images, job)
        del self.writers[source]
        return {}

    def check(
        self, images: Sequence[FrozenImage], texts: Sequence[Sequence[str]], job: JobContext
    ) -> list[list[Check]] | None:
        """Return the check of each text of each image, or None if no checker works."""
        while self.checker:
            with self._noting_failure(job):
                return self.checker.check(images, texts, job)
            self.checker = self._next_checker(job)
        return None

    @property
    def uses_endpoint(self) -> bool:
        is_checking = bool(self.checker and self.checker.is_endpoint)
        return is_checking or any(writer.name == "endpoint" for writer in self.writers.values())

    def _next_checker(self, job: JobContext) -> Checker | None:
        while self._untried_checkers:
            with self._noting_failure(job):
                if checker := checker_named(self._untried_checkers.pop(0), self.dataset, job):
                    return checker
        return None

    def _load_writers(self, job: JobContext) -> None:
        learning = Learning.of(self.dataset)
        # These captioners read nothing from one but its dataset.
        no_snapshot = Snapshot(dataset=self.dataset)

        def load(source: Source, name: str) -> None:
            with self._noting_failure(job):
                self.writers[source] = find_captioner(self.dataset, name).load(no_snapshot, job)

        if row := current_model(self.dataset):
            with self._noting_failure(job):
                model = TrainedCaptioner(row, no_snapshot, job)
                self.writers[Source.TUNED if model.is_vlm else Source.TRAINED] = model
        if not labels_obstacle(self.dataset):
            load(Source.LABELS, "labels")
        # A tuned model's sentences are less often true than its base's, so both write.
        if learning.endpoint_url and Source.TUNED not in self.writers:
            load(Source.VLM, "endpoint")
        elif learning.vlm_name:
            load(Source.VLM, "vlm")
        if (
            not self.writers.keys() & SEEING
            and self.dataset.is_english
            and has_local_weights(learning.blip_model)
        ):
            load(Source.VLM, "blip")

    @contextmanager
    def _noting_failure(self, job: JobContext) -> Iterator[None]:
        try:
            yield
        except ModelUnavailable as error:
            self.failed_at = time.monotonic()
            if str(error) not in self.missing:
                job.log(str(error))
                self.missing.append(str(error))


def sources_digest(dataset: Dataset) -> list[object]:
    """Return JSON values that change whenever `Sources` would load something else."""
    learning = Learning.of(dataset)
    model = current_model(dataset)
    return [
        model and str(model.key),
        [learning.vlm_name, learning.vlm_prompt, learning.blip_model, learning.start_from_id],
        learning.endpoint_url and [learning.endpoint_url, learning.endpoint_model, learning.endpoint_key],
        learning.endpoint_url and [learning.endpoint_per_minute, learning.endpoint_checks],
        learning.endpoint_options,
        [dataset.glossary, dataset.avoided_phrases, dataset.min_words, dataset.max_words],
        [dataset.guidelines, dataset.check_spelling, dataset.blind_splits, dataset.language, dataset.style],
        Label.objects.filter(image__dataset=dataset).exists() and repr(get_wording(dataset)),
    ]
