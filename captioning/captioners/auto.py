"""The `auto` captioner: it ranks the captions of similar images together with the current model's."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from captioning.captioners.base import Captioner
from captioning.captioners.pretrained import has_local_weights
from captioning.captioners.registry import CaptionerSpec, find_captioner, register
from captioning.captioners.trained import TrainedCaptioner
from captioning.embeddings.services import text_vectors
from captioning.ml.encoders.names import CONTENT_ENCODER
from captioning.ml.retrieval import consensus
from captioning.models import Learning
from captioning.suggestions.services.current_model import current_model, evaluate_new_models
from captioning.training.data import MIN_IMAGES, as_examples, captions_by_hash, images_to_caption
from datasets.core.suggestions import SuggestionDraft
from datasets.models import Dataset, Label, Snapshot
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import FrozenImage, read_snapshot
from worker.context import JobContext

_BATCH = 2000


class Prediction(NamedTuple):
    suggestions: list[SuggestionDraft]
    neighbours: list[tuple[int, float]]  # similar images' ids, with weights that add up to 1


def starter_name(dataset: Dataset) -> str:
    """Name the captioner to use while a dataset has too few captions to learn from."""
    learning = Learning.of(dataset)
    if learning.endpoint_url:
        return "endpoint"
    if Label.objects.filter(image__dataset=dataset).exists():
        return "labels"
    return "blip" if has_local_weights(learning.blip_model) else "detector"


class AutoCaptioner(Captioner):
    """It learns from those of `images` that are outside `val` and `test`."""

    def __init__(self, dataset: Dataset, images: Iterable[FrozenImage], job: JobContext) -> None:
        known = [image for image in images if image.captions and image.split in LEARNING_SPLITS]
        captions = captions_by_hash(known)
        # These captioners read nothing from a snapshot but its dataset.
        no_snapshot = Snapshot(dataset=dataset)
        self.starter: Captioner | None = None
        if len(captions) < MIN_IMAGES:
            name = starter_name(dataset)
            job.log(f"With fewer than {MIN_IMAGES} captioned images to learn from, `auto` uses `{name}`.")
            self.starter = find_captioner(dataset, name).load(no_snapshot, job)
            self.decoding = {"starter": name, **self.starter.decoding}
            self.save_every = self.starter.save_every
            return
        evaluate_new_models(dataset, job)
        row = current_model(dataset)
        self.model = TrainedCaptioner(row, no_snapshot, job) if row else None
        self.consensus = consensus.Consensus(
            as_examples(captions, job, CONTENT_ENCODER), partial(text_vectors, job=job)
        )
        first_ids = {image.sha256: image.id for image in reversed(known)}
        self.image_ids = [first_ids[sha256] for sha256 in captions]
        self.learned_hashes = {*captions, *(self.model.learned_hashes if self.model else ())}
        self.learned_captions = self.consensus.gallery.texts
        self.seed = self.model.seed if self.model else None
        self.decoding = {
            "current model": row.pk if row else "none",
            "neighbours": consensus.NEIGHBOURS,
            "ridge": consensus.RIDGE,
            "fit weight": consensus.FIT_WEIGHT,
        }

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        return [predictions.suggestions for predictions in self.predict(images, job)]

    def predict(self, images: Sequence[FrozenImage], job: JobContext) -> list[Prediction]:
        if self.starter:
            written = self.starter.caption(images, job)
            return [Prediction([each._replace(automatic=True) for each in ranked], []) for ranked in written]
        predictions: list[Prediction] = []
        for start in range(0, len(images), _BATCH):
            batch = images[start : start + _BATCH]
            examples = images_to_caption(batch, job, CONTENT_ENCODER)
            written = self.model.caption(batch, job) if self.model else [[] for _ in batch]
            sources = [{each.text: each.model for each in ranked} for ranked in written]
            neighbours = list(self.consensus.neighbours(examples))
            rankings = self.consensus.rank(examples, neighbours, [list(texts) for texts in sources])
            for ranked, near, source in zip(rankings, neighbours, sources, strict=True):
                suggestions = [
                    SuggestionDraft(text, source.get(text, "retrieval"), sure, True) for text, sure in ranked
                ]
                top_neighbours = [
                    (self.image_ids[row], round(float(w), 4))
                    for row, w in zip(*near.top_neighbours(), strict=True)
                ]
                predictions.append(Prediction(suggestions, top_neighbours))
                job.progress(len(predictions), len(images), "Ranking captions")
        return predictions


def load_auto(snapshot: Snapshot, job: JobContext) -> AutoCaptioner:
    return AutoCaptioner(snapshot.dataset, read_snapshot(snapshot, LEARNING_SPLITS), job)


register(CaptionerSpec("auto", "Auto", load_auto))
