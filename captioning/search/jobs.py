"""Ranking images for a description or a picture, and drawing the map."""

import base64
from typing import Any

from django.urls import reverse

from captioning.embeddings.services import encode_pictures, image_vectors
from captioning.ml.analysis.projection import project
from captioning.ml.encoders.names import SIMILARITY_ENCODER
from captioning.ml.encoders.vectors import Reducer
from captioning.search.clusters import named_clusters
from captioning.search.index import index_of
from datasets.browse.filters import filtered_images
from datasets.browse.services import MAX_RESULTS, SEARCH_JOB
from datasets.curation.services.map_layout import as_points, save_layout
from datasets.models import Dataset, User
from moco_common.errors import MocoError
from moco_common.images import load_image
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind
from worker.services import start_job


@job_kind(SEARCH_JOB, queue="interactive")
def search(job: JobContext) -> dict[str, Any]:
    dataset = Dataset.objects.get(pk=job.params["dataset"])
    index, filters = index_of(dataset), job.params["filters"]
    if "about" in job.params:
        keys, query = index.text_query(job.params["about"], job)
    elif "like" in job.params:
        keys, query = index.image_query(image_vectors([job.params["like"]], SIMILARITY_ENCODER, job=job), job)
    else:
        picture = load_image(base64.b64decode(job.params["picture"]))
        keys, query = index.image_query(encode_pictures([picture], SIMILARITY_ENCODER), job)
    return {
        "images": keys.best(query, filtered_images(dataset, filters), MAX_RESULTS, is_filtered=bool(filters))
    }


def start_map(*, dataset: Dataset, user: User) -> Job:
    return start_job(
        kind="map",
        title=f"Draw the map of {dataset.name}",
        params={"dataset": dataset.pk},
        scope=dataset.slug,
        user=user,
        link=reverse("map", args=[dataset.slug]),
        once=True,
    )


@job_kind("map", queue="models")
def draw_map(job: JobContext) -> dict[str, int]:
    dataset = Dataset.objects.get(pk=job.params["dataset"])
    hashes = dict(dataset.images.filter(excluded=False).order_by("id").values_list("id", "sha256"))
    if not hashes:
        raise MocoError(f"{dataset.name} has no images to put on a map.")
    features = image_vectors(list(hashes.values()), SIMILARITY_ENCODER, job=job)
    job.progress(0, 0, "Arranging images")
    places = project(Reducer(features)(features))
    points = as_points(list(hashes), places)
    job.progress(0, 0, "Naming clusters")
    clusters = named_clusters(points)
    with job.writing():
        save_layout(dataset=dataset, points=points, clusters=clusters)
    return {"images": len(hashes)}
