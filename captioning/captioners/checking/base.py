"""The base class of checkers, which ask a model whether sentences are true of an image."""

import hashlib
import json
from collections.abc import Sequence

from captioning.ml.data import Check
from captioning.models import CachedCheck
from datasets.core.selectors import existing_image_ids
from datasets.snapshots.services import FrozenImage
from worker.context import JobContext
from worker.db.id_lists import id_list

VERSION = 2  # of the questions and the probe, so that answers to earlier ones are not used
CHECKING_STAGE = "Checking captions against their images"


class Checker:
    """Its answers are cached, so each sentence is put to the model once for each image."""

    model_name: str
    batch_size: int
    is_endpoint = False

    def ask(
        self, images: Sequence[FrozenImage], texts: Sequence[list[str]], job: JobContext
    ) -> list[list[Check]]:
        """Put each image's texts to the model."""
        raise NotImplementedError

    def is_answer(self, check: Check) -> bool:
        """Say whether the model gave this, so that it is worth keeping."""
        return True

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
        results = self.ask([image for image, _ in batch], [texts for _, texts in batch], job)
        rows = [
            CachedCheck(image_id=image.id, key=self._key(image, text), result=check)
            for (image, texts), checks in zip(batch, results, strict=True)
            for text, check in zip(texts, checks, strict=True)
        ]
        with job.writing():
            still_here = existing_image_ids(image.id for image, _ in batch)
            kept = [row for row in rows if row.image_id in still_here and self.is_answer(row.result)]
            CachedCheck.objects.bulk_create(kept, ignore_conflicts=True)
        return {row.key: row.result for row in rows}

    def _key(self, image: FrozenImage, text: str) -> str:
        return hashlib.sha256(json.dumps([VERSION, self.model_name, image.sha256, text]).encode()).hexdigest()
