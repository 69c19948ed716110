"""The captioner that runs a trained model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from captioning.captioners.base import WRITING_STAGE, Captioner, usable
from captioning.embeddings.weights import fetch_weights
from captioning.ml.methods.vlm.config import VlmConfig
from captioning.models import TrainedModel
from captioning.training.data import images_to_caption
from captioning.training.storage import load_stored
from datasets.core.suggestions import SuggestionDraft
from datasets.models import Snapshot
from datasets.snapshots.services import FrozenImage
from worker.context import JobContext

if TYPE_CHECKING:
    from captioning.ml.methods.vlm.model import VlmModel

_BATCH = 256


class TrainedCaptioner(Captioner):
    def __init__(self, row: TrainedModel, snapshot: Snapshot, job: JobContext) -> None:
        from captioning.ml.devices import images_at_once

        job.progress(0, 0, "Loading the model")
        fetch_weights(row.config.encoder, job)
        model = load_stored(row.file_name)
        self.name = str(row.pk)
        self.network = model.network
        self.config = model.description.config
        self.decoding = self.config.decoding()
        self.seed = self.config.seed
        self.encoders_used = [self.config.encoder]
        self.learned_hashes = frozenset(model.description.learned_hashes)
        self.learned_captions = model.description.learned_captions
        self.is_vlm = isinstance(self.config, VlmConfig)
        self._key = str(row.key)
        self.save_every = images_at_once(self.network.device) if self.is_vlm else _BATCH

    def version(self, image: FrozenImage) -> object:
        return self._key

    def sample(
        self, images: Sequence[FrozenImage], job: JobContext, guide: str = ""
    ) -> list[list[SuggestionDraft]]:
        if not (self.is_vlm or guide):
            return self.caption(images, job)
        examples = images_to_caption(images, job, self.config.encoder)
        if self.is_vlm:
            found = cast("VlmModel", self.network).sample(examples.features, guide)
        else:
            found = self.network.generate(examples, [guide] * len(images))
        return [usable(candidates, self.name) for candidates in found]

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        examples = images_to_caption(images, job, self.config.encoder, oracle=self.config.is_oracle)
        ranked: list[list[SuggestionDraft]] = []
        step = 32 if self.is_vlm else _BATCH
        for start in range(0, len(images), step):
            job.progress(start, len(images), WRITING_STAGE)
            for candidates in self.network.generate(
                examples.take(range(start, min(start + step, len(images))))
            ):
                ranked.append(
                    [SuggestionDraft(text, self.name, confidence) for text, confidence in candidates]
                )
        return ranked
