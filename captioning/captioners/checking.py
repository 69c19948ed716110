"""The checker: an untuned vision-language model that is asked whether sentences are true of an image."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import PurePath

from django.conf import settings

from captioning.embeddings.services import image_vectors
from captioning.embeddings.weights import fetch_weights
from captioning.ml.data import Check
from captioning.ml.encoders.names import SMOLVLM
from captioning.models import CachedCheck, Learning
from datasets.models import Dataset, Image
from datasets.snapshots.services import FrozenImage
from worker.context import JobContext
from worker.db.id_lists import id_list

VERSION = 1  # of the questions, so that answers to earlier ones are not used
CHECKING_STAGE = "Checking captions against their images"


class Checker:
    """Its answers are cached, so each sentence is put to the model once for each image."""

    def __init__(self, model_name: str) -> None:
        from captioning.ml.devices import images_at_once, pick_device

        self.model_name = model_name
        self.is_measured = PurePath(model_name).name == PurePath(SMOLVLM).name  # Confidence was fitted to it.
        self.device = pick_device(settings.MOCO_DEVICE)
        self.batch_size = images_at_once(self.device)

    def check(
        self, images: Sequence[FrozenImage], texts: Sequence[Sequence[str]], job: JobContext
    ) -> list[list[Check]]:
        """Return the check of each text of each image."""
        keys = [[self._key(image, text) for text in own] for image, own in zip(images, texts, strict=True)]
        cached = CachedCheck.objects.filter(image__in=id_list(image.id for image in images))
        found = {key: Check.from_json(result) for key, result in cached.values_list("key", "result")}
        missing = [
            (image, unchecked)
            for image, own in zip(images, texts, strict=True)
            if (unchecked := [text for text in dict.fromkeys(own) if self._key(image, text) not in found])
        ]
        for start in range(0, len(missing), self.batch_size):
            job.progress(start, len(missing), CHECKING_STAGE)
            with job.as_part(start, self.batch_size, len(missing)):
                found |= self._check_and_cache(missing[start : start + self.batch_size], job)
        return [[found[key] for key in own] for own in keys]

    def _check_and_cache(
        self, batch: list[tuple[FrozenImage, list[str]]], job: JobContext
    ) -> dict[str, Check]:
        from captioning.ml.encoders.loading import load_once
        from captioning.ml.methods.vlm.checker import check_sentences
        from captioning.ml.methods.vlm.language_model import LanguageModel

        features = image_vectors([image.sha256 for image, _ in batch], self.model_name, job=job)
        model = load_once(LanguageModel, self.model_name, self.device)
        results = check_sentences(model, features, [texts for _, texts in batch])
        rows = [
            CachedCheck(image_id=image.id, key=self._key(image, text), result=check)
            for (image, texts), checks in zip(batch, results, strict=True)
            for text, check in zip(texts, checks, strict=True)
        ]
        with job.writing():
            # An image can be purged while it is checked.
            ids = id_list(image.id for image, _ in batch)
            still_here = set(Image.objects.filter(pk__in=ids).values_list("pk", flat=True))
            kept = [row for row in rows if row.image_id in still_here]
            CachedCheck.objects.bulk_create(kept, ignore_conflicts=True)
        return {row.key: row.result for row in rows}

    def _key(self, image: FrozenImage, text: str) -> str:
        return hashlib.sha256(json.dumps([VERSION, self.model_name, image.sha256, text]).encode()).hexdigest()


def checker_names(dataset: Dataset) -> list[str]:
    """Return the models that are tried as the dataset's checker: its own, and then the site's."""
    names = [Learning.of(dataset).vlm_name, settings.MOCO_VLM]
    return [name for name in dict.fromkeys(names) if name]


def load_checker(dataset: Dataset, job: JobContext) -> Checker | None:
    """Return the dataset's checker, downloading it if need be, or None if no model can check."""
    for name in checker_names(dataset):
        from captioning.ml.encoders.pretrained import model_type
        from captioning.ml.encoders.vlm import TUNABLE_TYPES

        fetch_weights(name, job)
        if model_type(name) in TUNABLE_TYPES:
            return Checker(name)
    return None
