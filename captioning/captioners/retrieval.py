"""The `retrieval` captioner: a fixed baseline that borrows a caption from similar images."""

from collections.abc import Sequence

from captioning.captioners.base import WRITING_STAGE, Captioner
from captioning.captioners.copies import caption_ids_by_text
from captioning.captioners.registry import CaptionerSpec, register
from captioning.ml.encoders.names import RETRIEVAL_ENCODER
from captioning.retrieval import baseline
from captioning.training.data import as_examples, captions_by_hash, images_to_caption
from datasets.core.suggestions import SuggestionDraft
from datasets.models import Dataset, Snapshot
from datasets.models.dataset import LEARNING_SPLITS
from datasets.models.suggestions import BORROWED
from datasets.snapshots.services import FrozenImage, read_snapshot
from moco_common.errors import MocoError
from worker.context import JobContext

_NO_CAPTIONS = "Retrieval needs captioned images in `train` or `unassigned`. Caption a few first."


def _obstacle(dataset: Dataset) -> str:
    return "" if any(map(dataset.has_captions_in, LEARNING_SPLITS)) else _NO_CAPTIONS


class RetrievalCaptioner(Captioner):
    """It knows the snapshot's captions outside `val` and `test`, and never uses an image's own."""

    decoding = {
        "encoder": RETRIEVAL_ENCODER,
        "neighbours": baseline.NEIGHBOURS,
        "temperature": baseline.TEMPERATURE,
    }

    def __init__(self, snapshot: Snapshot, job: JobContext) -> None:
        captions = captions_by_hash(read_snapshot(snapshot, LEARNING_SPLITS))
        if not captions:
            raise MocoError(_NO_CAPTIONS)
        self.retriever = baseline.Retriever(as_examples(captions, job, RETRIEVAL_ENCODER))
        self._caption_ids = caption_ids_by_text(read_snapshot(snapshot, LEARNING_SPLITS))
        self.learned_hashes = frozenset(captions)
        self.learned_captions = self.retriever.gallery.texts

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        ranked: list[list[SuggestionDraft]] = []
        for candidates in (
            self.retriever.generate(images_to_caption(images, job, RETRIEVAL_ENCODER)) if images else ()
        ):
            drafts = [
                SuggestionDraft(text, BORROWED, confidence, source_caption=self._caption_ids[text])
                for text, confidence in candidates
            ]
            ranked.append(drafts)
            job.progress(len(ranked), len(images), WRITING_STAGE)
        return ranked


register(CaptionerSpec("retrieval", "Retrieval", RetrievalCaptioner, obstacle=_obstacle))
