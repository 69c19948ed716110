"""Searches that need a model: by description (`about`), by an image (`like`) and by an upload (`picture`).

This app runs no model. It starts a job of the kind below, whose handler is in the app above, and reads the
image ids in its result.
"""

import base64
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from django.template.defaultfilters import filesizeformat
from django.utils import timezone

from datasets.core.views import parse_id
from datasets.filtering.filters import filters_in
from datasets.filtering.selections import save_selection
from datasets.models import Dataset, Role, Selection, User
from moco_common.errors import MocoError
from moco_common.images import rendition
from moco_common.text import storable
from worker.kinds import JobKind
from worker.models import Job

MAX_RESULTS = 300
PICTURE_SIDE = 512
WAIT_SECONDS = 0.6  # a warm worker answers within this, which saves showing a progress bar
FRESH = timedelta(seconds=30)  # long enough for the page to come back for a slow search's answer


@dataclass(frozen=True)
class SearchParams:
    """One of `about`, `like` and `picture` is given."""

    about: str = ""
    like: str = ""  # an image's hash
    picture: str = ""  # a JPEG in base64
    filters: dict[str, str] = field(default_factory=dict)


SEARCH = JobKind("search", SearchParams, role=Role.ANNOTATOR, queue="interactive")


def is_ranked(query: Mapping[str, Any]) -> bool:
    return any(query.get(name, "").strip() for name in ("about", "like", "picture"))


def _searches(dataset: Dataset, user: User) -> QuerySet[Job]:
    return SEARCH.of(dataset).filter(created_by=user)


def earlier_search(dataset: Dataset, user: User, number: str) -> Job:
    if job := _searches(dataset, user).filter(pk=parse_id(number)).first():
        return job
    raise MocoError("That search is no longer kept. Search again.")


def search_for(dataset: Dataset, user: User, query: Mapping[str, Any]) -> Job:
    """Return the search job for the grid's query parameters, starting one if none is recent."""
    filters = filters_in(query)
    if about := storable(query.get("about", "")).strip():
        params = SearchParams(about=about[: settings.MOCO_MAX_CAPTION_LENGTH], filters=filters)
    elif query.get("like"):
        if (image := dataset.images.filter(pk=parse_id(query["like"])).first()) is None:
            raise MocoError(f"{dataset.name} does not have the image to compare with.")
        params = SearchParams(like=image.sha256, filters=filters)
    else:
        params = SearchParams(picture=_uploaded_picture(dataset, user, query["picture"]), filters=filters)
    return _run_search(dataset, user, params)


def _uploaded_picture(dataset: Dataset, user: User, key: str) -> str:
    """Return the picture under a selection's key, or under the number of one of the user's own searches."""
    if saved := dataset.selections.filter(key=storable(key)).exclude(picture="").first():
        return saved.picture
    return SEARCH.params_of(earlier_search(dataset, user, key)).picture


def save_upload(*, dataset: Dataset, file: UploadedFile) -> Selection:
    """Keep a small copy of an uploaded image, by which anyone in the dataset can search with its key."""
    if (file.size or 0) > settings.MOCO_MAX_IMAGE_BYTES:
        raise MocoError(f"The image is over the limit of {filesizeformat(settings.MOCO_MAX_IMAGE_BYTES)}.")
    jpeg = rendition(file.read(), max_side=PICTURE_SIDE, max_pixels=settings.MOCO_MAX_IMAGE_PIXELS)
    return save_selection(dataset=dataset, picture=base64.b64encode(jpeg).decode())


def _run_search(dataset: Dataset, user: User, params: SearchParams) -> Job:
    recent = _searches(dataset, user).exclude(finished_at__lt=timezone.now() - FRESH)
    job = next((job for job in recent if SEARCH.params_of(job) == params), None)
    job = job or SEARCH.start(params, title="Search", dataset=dataset, user=user)
    deadline = time.monotonic() + WAIT_SECONDS
    while job.is_active and time.monotonic() < deadline:
        time.sleep(0.015)
        job.refresh_from_db()
    return job
