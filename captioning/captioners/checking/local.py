"""The checker that runs on a worker: an untuned vision-language model."""

from collections.abc import Sequence

from django.conf import settings

from captioning.captioners.checking.base import Checker
from captioning.embeddings.tokens import image_features
from captioning.ml.data import Check
from datasets.snapshots.services import FrozenImage
from worker.context import JobContext


class LocalChecker(Checker):
    def __init__(self, model_name: str) -> None:
        from captioning.ml.devices import images_at_once, pick_device

        self.model_name = model_name
        self.device = pick_device(settings.MOCO_DEVICE)
        self.batch_size = images_at_once(self.device)

    def ask(
        self, images: Sequence[FrozenImage], texts: Sequence[list[str]], job: JobContext
    ) -> list[list[Check]]:
        from captioning.ml.methods.vlm.checker import check_sentences
        from captioning.ml.methods.vlm.language_model import untuned_model

        features = image_features([image.sha256 for image in images], self.model_name, job=job)
        return check_sentences(untuned_model(self.model_name, self.device), features, texts)
