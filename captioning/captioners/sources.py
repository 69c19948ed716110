"""Chooses and loads the captioners whose candidates `auto` ranks, and the model that checks them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from captioning.captioners.base import Captioner
from captioning.captioners.checking import Checker, load_checker
from captioning.captioners.registry import find_captioner
from captioning.captioners.trained import TrainedCaptioner
from captioning.embeddings.weights import MissingWeights, has_local_weights
from captioning.ml.retrieval.candidates import SEEING, Source
from captioning.models import Learning
from captioning.training.services.current_model import current_model
from datasets.labels.wording import get_wording
from datasets.models import Dataset, Label, Snapshot
from worker.context import JobContext


class Sources(NamedTuple):
    writers: dict[Source, Captioner]
    checker: Checker | None
    missing: list[str]  # why each model that has no weights is left out


def load_sources(dataset: Dataset, job: JobContext) -> Sources:
    learning = Learning.of(dataset)
    no_snapshot = Snapshot(dataset=dataset)  # These captioners read nothing from one but its dataset.

    def load(name: str) -> Captioner:
        return find_captioner(dataset, name).load(no_snapshot, job)

    missing: list[str] = []

    @contextmanager
    def if_it_has_weights() -> Iterator[None]:
        try:
            yield
        except MissingWeights as error:
            if str(error) not in missing:
                job.log(str(error))
                missing.append(str(error))

    checker = None
    with if_it_has_weights():
        checker = load_checker(dataset, job)

    writers: dict[Source, Captioner] = {}
    if row := current_model(dataset):
        model = TrainedCaptioner(row, no_snapshot, job)
        writers[Source.TUNED if model.is_vlm else Source.TRAINED] = model
    if Label.objects.filter(image__dataset=dataset).exists():
        writers[Source.LABELS] = load("labels")
    # A tuned model's sentences are less often true than its base's, so both write.
    if learning.endpoint_url and Source.TUNED not in writers:
        writers[Source.VLM] = load("endpoint")
    elif learning.vlm_name:
        with if_it_has_weights():
            writers[Source.VLM] = load("vlm")
    if not writers.keys() & SEEING and has_local_weights(learning.blip_model):
        writers[Source.VLM] = load("blip")
    return Sources(writers, checker, missing)


def sources_digest(dataset: Dataset) -> list[object]:
    """Return JSON values that change whenever `load_sources` would give something else."""
    learning, model = Learning.of(dataset), current_model(dataset)
    return [
        model and str(model.key),
        [learning.vlm_name, learning.vlm_prompt, learning.blip_model, learning.start_from_id],
        learning.endpoint_url and [learning.endpoint_url, learning.endpoint_model, learning.endpoint_key],
        learning.endpoint_url and learning.endpoint_per_minute,
        learning.endpoint_options,
        [dataset.glossary, dataset.avoided_phrases, dataset.min_words, dataset.max_words],
        [dataset.guidelines, dataset.check_spelling, dataset.blind_splits],
        Label.objects.filter(image__dataset=dataset).exists() and repr(get_wording(dataset)),
    ]
