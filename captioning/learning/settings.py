"""Changing how a dataset's suggestions are made."""

from typing import Any
from urllib.parse import urlsplit

from django.db import transaction

from captioning.learning.jobs import LEARN
from captioning.models import Learning
from datasets.models import Dataset
from moco_common.errors import MocoError
from worker.models import Job


@transaction.atomic
def change_learning(*, dataset: Dataset, **values: Any) -> None:
    """Check and store fields of the dataset's `Learning`. An empty key keeps the old one for its address."""
    old = Learning.of(dataset)
    url = values.get("endpoint_url", old.endpoint_url)
    key = values.get("endpoint_key", "")
    if url and not _is_web_address(url):
        raise MocoError("Give the endpoint an address that starts with http:// or https://.")
    if url and not values.get("endpoint_model", old.endpoint_model):
        raise MocoError("Name the model that the endpoint should use.")
    if values.get("start_from") == dataset:
        raise MocoError("A dataset cannot start from itself.")
    if not (key.isascii() and key.isprintable()):
        raise MocoError("An API key has only plain letters, digits and signs.")
    options = values["endpoint_options"] = values.get("endpoint_options", old.endpoint_options) or {}
    if not isinstance(options, dict) or options.keys() & {"model", "messages", "stream"}:
        raise MocoError("The endpoint's options must be a JSON object, without model, messages or stream.")
    values["endpoint_key"] = key or (old.endpoint_key if url == old.endpoint_url else "")
    Learning.change(dataset, caught_up_with="", missing_weights=[], **values)
    # A refresh that failed would otherwise wait before it tries the new settings.
    LEARN.of(dataset).filter(status__in=Job.STOPPED).delete()


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and " " not in url
        )
    except ValueError:
        return False
