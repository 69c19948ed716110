"""The cache of what slow captioners wrote. It outlives any change in a dataset's captions."""

import hashlib
import json
from collections.abc import Sequence

from captioning.captioners.base import WRITING_STAGE, Captioner
from captioning.models import Generation
from datasets.core.selectors import existing_image_ids
from datasets.core.suggestions import SuggestionDraft
from datasets.snapshots.services import FrozenImage
from worker.context import JobContext
from worker.db.id_lists import id_list

Samples = dict[int, list[SuggestionDraft]]  # by image id


def cached_samples(captioner: Captioner, images: Sequence[FrozenImage]) -> Samples:
    """Return the samples that are cached for the captioner as it is now."""
    versions = {image.id: _version(captioner, image) for image in images}
    rows = Generation.objects.filter(captioner=captioner.name, image__in=id_list(versions))
    return {
        pk: [SuggestionDraft(text, captioner.name, confidence) for text, confidence in captions]
        for pk, version, captions in rows.values_list("image", "version", "captions")
        if version == versions[pk]
    }


def samples_of(captioner: Captioner, images: Sequence[FrozenImage], job: JobContext) -> Samples:
    """Return every image's samples, generating and caching those that are missing."""
    found = cached_samples(captioner, images)
    missing = [image for image in images if image.id not in found]
    for start in range(0, len(missing), captioner.save_every):
        job.progress(start, len(missing), WRITING_STAGE)
        part = missing[start : start + captioner.save_every]
        with job.as_part(start, len(part), len(missing)):
            found.update(zip((image.id for image in part), captioner.sample(part, job), strict=True))
        versions = {image.id: _version(captioner, image) for image in part}
        with job.writing():
            Generation.objects.bulk_create(
                [
                    Generation(
                        image_id=pk,
                        captioner=captioner.name,
                        version=versions[pk],
                        captions=[(generated.text, generated.confidence) for generated in found[pk]],
                    )
                    for pk in existing_image_ids(versions)
                ],
                update_conflicts=True,
                unique_fields=["image", "captioner"],
                update_fields=["version", "captions"],
            )
    return found


def _version(captioner: Captioner, image: FrozenImage) -> str:
    return hashlib.sha256(json.dumps(captioner.version(image), sort_keys=True).encode()).hexdigest()
