"""Which model checks a dataset's sentences."""

from django.conf import settings

from captioning.captioners.checking.base import Checker
from captioning.captioners.checking.endpoint import EndpointChecker
from captioning.captioners.checking.local import LocalChecker
from captioning.captioners.languages import knows_language
from captioning.embeddings.weights import fetch_weights
from captioning.ml.encoders.families import FAMILIES, is_named_smolvlm
from captioning.models import Learning
from datasets.models import Dataset
from worker.context import JobContext

ENDPOINT = "endpoint"


def checker_names(dataset: Dataset) -> list[str]:
    """Return what is tried as the dataset's checker: the endpoint if chosen, its own model, the site's."""
    learning = Learning.of(dataset)
    endpoint = ENDPOINT if learning.endpoint_url and learning.endpoint_checks else ""
    names = filter(None, dict.fromkeys([endpoint, learning.vlm_name, settings.MOCO_VLM]))
    return [name for name in names if dataset.is_english or not is_named_smolvlm(name)]


def checker_named(name: str, dataset: Dataset, job: JobContext) -> Checker | None:
    """Return a checker, downloading it if need be, or None if that kind of model cannot check."""
    if name == ENDPOINT:
        return EndpointChecker(Learning.of(dataset))
    from captioning.ml.encoders.pretrained import model_type

    fetch_weights(name, job)
    return LocalChecker(name) if model_type(name) in FAMILIES and knows_language(name, dataset) else None


def load_checker(dataset: Dataset, job: JobContext) -> Checker | None:
    """Return the first of the dataset's checkers that can check."""
    return next(filter(None, (checker_named(name, dataset, job) for name in checker_names(dataset))), None)
