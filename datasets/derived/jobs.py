"""The job that gives a derived dataset its source's images."""

from typing import Any

from django.db import transaction
from django.urls import reverse

from datasets.core import slots
from datasets.core.copies import BATCH, copy_images
from datasets.core.selectors import dataset_of
from datasets.derived.options import DeriveOptions
from datasets.derived.services import derived_dataset
from datasets.models import Attribute, Dataset, Image, Label, Role, User
from worker.context import JobContext
from worker.db.connection import refresh_statistics
from worker.kinds import JobKind, NoParams
from worker.models import Job

DERIVE = JobKind("derive", NoParams, role=Role.ADMIN)


@transaction.atomic
def start_deriving(
    *, source: Dataset, slug: str, options: DeriveOptions, user: User | None = None, foreground: bool = False
) -> Job:
    """Make the dataset unless it exists, and start the job that gives it the source's images."""
    derived = derived_dataset(source=source, slug=slug, options=options)
    return DERIVE.start(
        NoParams(),
        title=f"Give {derived.name} the images of {source.name}",
        dataset=derived,
        user=user,
        link=reverse("dataset", args=[derived.slug]),
        foreground=foreground,
        once=not foreground,
    )


@DERIVE.handler
def derive(job: JobContext, params: NoParams) -> dict[str, Any]:
    derived = dataset_of(job)
    added = bring_up_to_date(derived, job)
    return {
        "dataset": derived.slug,
        "source": derived.source and derived.source.slug,
        "language": derived.language,
        "style": derived.style,
        "images": derived.images.count(),
        "images_added": added,
    }


def bring_up_to_date(derived: Dataset, job: JobContext) -> int:
    """Copy every image of the source, and return how many were new. Later changes follow by themselves."""
    before = derived.images.count()
    done = 0
    last_id = 0
    sources = Image.objects.filter(dataset=derived.source_id or 0).order_by("id")
    total = sources.count()
    while True:
        job.progress(done, total, "Taking the source's images")
        with job.writing():
            ids = list(sources.filter(id__gt=last_id).values_list("id", flat=True)[:BATCH])
            # No change may come between reading and writing.
            slots.lock(Image.objects.filter(id__in=ids))
            copy_images(derived, ids)
        if not ids:
            break
        done += len(ids)
        last_id = ids[-1]
    refresh_statistics(Image, Label, Attribute)
    return derived.images.count() - before
