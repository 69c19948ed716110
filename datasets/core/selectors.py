"""Queries for datasets and their members."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet

from datasets.models import Dataset, Image, Role, User
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.db.id_lists import id_list


def get_dataset_by_slug(slug: str) -> Dataset:
    """Return the dataset with no permission check, for commands and jobs. Raise MocoError if missing."""
    try:
        return Dataset.objects.get(slug=slug)
    except Dataset.DoesNotExist:
        known = ", ".join(Dataset.objects.values_list("slug", flat=True))
        hint = f"The datasets are: {known}." if known else "`moco import` creates one."
        raise MocoError(f"There is no dataset {slug!r}. {hint}") from None


def dataset_of(job: JobContext) -> Dataset:
    """Return the dataset that a running job was started for."""
    return get_dataset_by_slug(job.row.scope)


def team_members(dataset: Dataset) -> QuerySet[User]:
    """Return the active users who can caption in the dataset."""
    belongs = Q(role=Role.ADMIN) | Q(id__in=dataset.members.values("id"))
    return User.objects.filter(belongs, is_active=True).order_by("username")


def past_and_present_members(dataset: Dataset) -> QuerySet[User]:
    """Return the team, and anyone who worked in the dataset before they left it."""
    belongs = Q(id__in=dataset.work_days.values("user")) | Q(id__in=team_members(dataset).values("id"))
    return User.objects.filter(belongs).order_by("username")


def existing_image_ids(ids: Iterable[int]) -> set[int]:
    """Return the ids that still name an image. One can be purged while a job works on it."""
    return set(Image.objects.filter(pk__in=id_list(ids)).values_list("pk", flat=True))
