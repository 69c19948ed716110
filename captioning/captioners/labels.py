"""The `labels` captioner: it puts an image's class names into the dataset's template."""

from collections.abc import Sequence

from captioning.captioners.base import Captioner
from captioning.captioners.registry import CaptionerSpec, register
from datasets.core.suggestions import SuggestionDraft
from datasets.labels.selectors import class_names_by_image
from datasets.labels.wording import get_wording, wording_obstacle
from datasets.models import Dataset, Label, Snapshot
from datasets.snapshots.services import FrozenImage
from moco_common.errors import MocoError
from worker.context import JobContext

_QUERY_BATCH = 900


def labels_obstacle(dataset: Dataset) -> str:
    if not Label.objects.filter(image__dataset=dataset).exists():
        return f"No image of {dataset.name} has labels. Import some first."
    return wording_obstacle(dataset)


class LabelsCaptioner(Captioner):
    name = "labels"

    def __init__(self, snapshot: Snapshot, job: JobContext) -> None:
        if reason := labels_obstacle(snapshot.dataset):
            raise MocoError(reason)
        self.wording = get_wording(snapshot.dataset)
        self.decoding = {"template": self.wording.template, "counting": self.wording.counting}

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        names: dict[int, list[str]] = {}
        for start in range(0, len(images), _QUERY_BATCH):
            job.progress(start, len(images), "Reading labels")
            names |= class_names_by_image([image.id for image in images[start : start + _QUERY_BATCH]])
        texts = (self.wording.caption(names.get(image.id, [])) for image in images)
        return [[SuggestionDraft(text, "labels", 1.0)] if text else [] for text in texts]


register(CaptionerSpec("labels", "Labels", LabelsCaptioner, obstacle=labels_obstacle))
