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
from datasets.core.selectors import dataset_of
from datasets.filtering.filters import filtered_images
from datasets.filtering.map_layout import as_points, save_layout
from datasets.filtering.ranked_search import MAX_RESULTS, SEARCH, SearchParams
from datasets.models import Dataset, Role, User
from moco_common.errors import MocoError
from moco_common.images import load_image
from worker.context import JobContext
from worker.kinds import JobKind, NoParams
from worker.models import Job

MAP = JobKind("map", NoParams, role=Role.REVIEWER, queue="models")


@SEARCH.handler
def search(job: JobContext, params: SearchParams) -> dict[str, Any]:
    dataset = dataset_of(job)
    index = index_of(dataset)
    if params.about:
        keys, query = index.text_query(params.about, job)
    elif params.like:
        keys, query = index.image_query(image_vectors([params.like], SIMILARITY_ENCODER, job=job), job)
    else:
        picture = load_image(base64.b64decode(params.picture))
        keys, query = index.image_query(encode_pictures([picture], SIMILARITY_ENCODER), job)
    allowed = filtered_images(dataset, params.filters)
    return {"images": keys.best(query, allowed, MAX_RESULTS, is_filtered=bool(params.filters))}


def start_map(*, dataset: Dataset, user: User) -> Job:
    return MAP.start(
        NoParams(),
        title=f"Draw the map of {dataset.name}",
        dataset=dataset,
        user=user,
        link=reverse("map", args=[dataset.slug]),
        once=True,
    )


@MAP.handler
def draw_map(job: JobContext, params: NoParams) -> dict[str, int]:
    dataset = dataset_of(job)
    hashes = dict(dataset.images.filter(excluded=False).order_by("id").values_list("id", "sha256"))
    if not hashes:
        raise MocoError(f"{dataset.name} has no images to put on a map.")
    features = image_vectors(list(hashes.values()), SIMILARITY_ENCODER, job=job)
    job.progress(0, 0, "Arranging images")
    places = project(Reducer.fit(features)(features))
    points = as_points(list(hashes), places)
    job.progress(0, 0, "Naming clusters")
    clusters = named_clusters(points)
    with job.writing():
        save_layout(dataset=dataset, points=points, clusters=clusters)
    return {"images": len(hashes)}
