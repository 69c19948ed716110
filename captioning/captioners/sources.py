"""Chooses and loads the captioners whose candidates `auto` ranks."""

from captioning.captioners.base import Captioner
from captioning.captioners.registry import find_captioner
from captioning.captioners.trained import TrainedCaptioner
from captioning.embeddings.weights import MissingWeights, has_local_weights
from captioning.ml.retrieval.candidates import Source
from captioning.models import Learning
from captioning.training.services.current_model import current_model
from datasets.labels.wording import get_wording
from datasets.models import Dataset, Label, Snapshot
from worker.context import JobContext


def load_sources(dataset: Dataset, job: JobContext) -> tuple[dict[Source, Captioner], list[str]]:
    """Return the dataset's sources, and a message for each that is left out because it has no weights."""
    learning, sources, missing = Learning.of(dataset), dict[Source, Captioner](), []
    no_snapshot = Snapshot(dataset=dataset)  # These captioners read nothing from one but its dataset.

    def load(name: str) -> Captioner:
        return find_captioner(dataset, name).load(no_snapshot, job)

    if row := current_model(dataset):
        model = TrainedCaptioner(row, no_snapshot, job)
        sources[Source.VLM if model.is_vlm else Source.TRAINED] = model
    if Label.objects.filter(image__dataset=dataset).exists():
        sources[Source.LABELS] = load("labels")
    if Source.VLM not in sources and (learning.endpoint_url or learning.vlm_name):
        try:
            sources[Source.VLM] = load("endpoint" if learning.endpoint_url else "vlm")
        except MissingWeights as error:
            job.log(str(error))
            missing.append(str(error))
    if Source.VLM not in sources and has_local_weights(learning.blip_model):
        sources[Source.VLM] = load("blip")
    return sources, missing


def sources_digest(dataset: Dataset) -> list[object]:
    """Return JSON values that change whenever `load_sources` would give something else."""
    learning, model = Learning.of(dataset), current_model(dataset)
    return [
        model and str(model.key),
        [learning.vlm_name, learning.vlm_prompt, learning.blip_model, learning.start_from_id],
        learning.endpoint_url and [learning.endpoint_url, learning.endpoint_model, learning.endpoint_key],
        learning.endpoint_url and [learning.endpoint_per_minute, dataset.min_words, dataset.max_words],
        learning.endpoint_options,
        [dataset.guidelines, dataset.glossary, dataset.check_spelling, dataset.blind_splits],
        Label.objects.filter(image__dataset=dataset).exists() and repr(get_wording(dataset)),
    ]
