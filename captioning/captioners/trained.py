"""The captioner that runs a trained model."""

from collections.abc import Sequence

from captioning.captioners.base import WRITING_STAGE, Captioner
from captioning.models import TrainedModel
from captioning.training.data import images_to_caption
from captioning.training.storage import load_stored
from datasets.core.suggestions import SuggestionDraft
from datasets.models import Snapshot
from datasets.snapshots.services import FrozenImage
from worker.context import JobContext

_BATCH = 256


class TrainedCaptioner(Captioner):
    def __init__(self, row: TrainedModel, snapshot: Snapshot, job: JobContext) -> None:
        job.progress(0, 0, "Loading the model")
        model = load_stored(row.file_name)
        self.name, self.network, self.config = str(row.pk), model.network, model.description.config
        self.decoding, self.seed = self.config.decoding(), self.config.seed
        self.learned_hashes = frozenset(model.description.learned_hashes)
        self.learned_captions = model.description.learned_captions

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        examples = images_to_caption(images, job, self.config.encoder, oracle=self.config.is_oracle)
        ranked: list[list[SuggestionDraft]] = []
        for start in range(0, len(images), _BATCH):
            job.progress(start, len(images), WRITING_STAGE)
            for candidates in self.network.generate(
                examples.take(range(start, min(start + _BATCH, len(images))))
            ):
                ranked.append(
                    [SuggestionDraft(text, self.name, confidence) for text, confidence in candidates]
                )
        return ranked
