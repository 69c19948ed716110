"""Ranking images for a description or a picture, and drawing the map."""

import base64
from typing import Any

import numpy as np
from django.conf import settings

from captioning.embeddings.images import image_vectors
from captioning.embeddings.texts import encode_texts
from captioning.ml.analysis.projection import STEPS, project
from captioning.ml.analysis.similarity import Reducer
from captioning.ml.encoders.names import DEFAULT_ENCODER
from captioning.search.index import index_of
from datasets.browse.filters import filtered_images
from datasets.browse.services import MAX_RESULTS, SEARCH_JOB
from datasets.curation.services.map_layout import save_layout
from datasets.models import Dataset
from moco_common.errors import MocoError
from moco_common.images import load_image
from worker.context import JobContext
from worker.registry import job_kind


@job_kind(SEARCH_JOB, queue="interactive")
def search(job: JobContext) -> dict[str, Any]:
    dataset = Dataset.objects.get(pk=job.params["dataset"])
    index = index_of(dataset, job)
    if "about" in job.params:
        scores = index.fit_to(encode_texts([job.params["about"]])[0], job)
    elif "like" in job.params:
        scores = index.likeness(image_vectors([job.params["like"]], job))
    else:
        scores = index.likeness(_encode_picture(job.params["picture"]))
    allowed = filtered_images(dataset, job.params["filters"]) if job.params["filters"] else None
    return {"images": index.best(scores, allowed, MAX_RESULTS)}


def _encode_picture(jpeg: str) -> np.ndarray:
    from captioning.ml.devices import pick_device
    from captioning.ml.encoders.loading import image_encoder

    encoder = image_encoder(DEFAULT_ENCODER, pick_device(settings.MOCO_DEVICE))
    return encoder.encode_images([load_image(base64.b64decode(jpeg))])


@job_kind("map", queue="models")
def draw_map(job: JobContext) -> dict[str, int]:
    dataset = Dataset.objects.get(pk=job.params["dataset"])
    hashes = dict(dataset.images.filter(excluded=False).order_by("id").values_list("id", "sha256"))
    if not hashes:
        raise MocoError(f"{dataset.name} has no images to put on a map.")
    features = image_vectors(list(hashes.values()), job)
    places = project(
        Reducer.fit(features)(features), lambda step: job.progress(step, STEPS, "Arranging images")
    )
    with job.writing():
        save_layout(dataset=dataset, image_ids=list(hashes), places=places)
    return {"images": len(hashes)}
