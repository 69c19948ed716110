from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import Max
from django.urls import reverse

from datasets.core.captions import one_line
from datasets.formats.sources import Source, is_within, open_source
from datasets.formats.values import MAX_FIELD_LENGTH
from datasets.formats.video import DEFAULT_INTERVAL
from datasets.importing import services
from datasets.importing.batches import undo_batch
from datasets.importing.frames import Frames
from datasets.importing.importer import Importer, Options, configured_limits
from datasets.importing.kinds import IMPORT, UNDO_BATCH, ImportParams, UndoBatchParams
from datasets.importing.report import Report, problem_line
from datasets.models import Batch, Caption, Dataset, Image, Label, Split, Suggestion, UploadedFile, User
from datasets.splits.services import split_dataset
from moco_common.errors import MocoError
from moco_common.text import encoding_name, storable
from worker.context import JobContext
from worker.db.connection import refresh_statistics
from worker.models import Job

MIN_INTERVAL, MAX_INTERVAL = 0.01, 86_400


def start_import(
    *,
    slug: str,
    path: str = "",
    images: str = "",
    upload: str = "",
    within_roots: bool = False,
    options: dict[str, Any] | None = None,
    test_percent: int = 0,
    preview: Job | None = None,
    user: User | None = None,
    foreground: bool = False,
) -> Job:
    """Import a `path` on the worker's disk, or a browser's `upload`. `options` are the fields of Options."""
    try:
        Dataset(slug=slug, name=slug).clean_fields()
    except ValidationError:
        raise MocoError(f"{slug!r} cannot name a dataset: use up to 80 letters, digits, - and _.") from None
    if within_roots and not is_within(Path(path), settings.MOCO_IMPORT_ROOTS):
        raise MocoError(f"{path} is not inside a folder that MOCO_IMPORT_ROOTS lists.")
    options = dict(options or {})
    if options.get("encoding"):
        options["encoding"] = encoding_name(options["encoding"])
    if not MIN_INTERVAL <= options.get("every", DEFAULT_INTERVAL) <= MAX_INTERVAL:
        raise MocoError(f"Frames can be taken every {MIN_INTERVAL:g} to {MAX_INTERVAL:,} seconds.")
    options["tags"] = [tag for each in options.get("tags", ()) if (tag := one_line(storable(each)))]
    options["batch_name"] = one_line(storable(options.get("batch_name", "")))
    if max(map(len, [*options["tags"], options["batch_name"]])) > MAX_FIELD_LENGTH:
        raise MocoError(f"A tag or a batch's name has at most {MAX_FIELD_LENGTH} characters.")
    params = ImportParams(
        Options(**options), path, images, upload, within_roots, test_percent, preview.pk if preview else None
    )
    verb = "Preview" if options.get("dry_run") else "Import"
    title = f"{verb} {Path(path).name or 'uploaded files'}".encode(errors="replace").decode()
    return IMPORT.start(params, dataset=Dataset(slug=slug), title=title, user=user, foreground=foreground)


def report_of(job: Job) -> dict[str, Any]:
    """Return an import's report, which a failed one has too. It is empty while the job is at work."""
    return job.result or ({} if job.is_active else job.state.get("report", {}))


def import_that_followed(preview: Job) -> Job | None:
    """Return the import that was started from a preview, unless it failed or was cancelled."""
    imports = IMPORT.all().filter(params__options__dry_run=False)
    return imports.filter(params__preview=preview.pk).exclude(status__in=Job.STOPPED).first()


@IMPORT.handler
def run_import(job: JobContext, params: ImportParams) -> dict[str, Any]:
    slug = job.row.scope
    options = params.options
    job.set_link(reverse("import-report", args=[slug, job.id]))
    if "last_image" not in job.state:
        job.save_state(last_image=Image.objects.aggregate(last=Max("id"))["last"] or 0)
    work = Importer(job, slug, options, frames := Frames())
    with ExitStack() as stack:
        if params.upload:
            source = services.open_upload(slug, params.upload, configured_limits(), stack, options.encoding)
        else:
            source = _open(params, params.path, stack)
        images = _open(params, params.images, stack) if params.images else None
        if images:
            images = frames.replace_clips(images, options.every, configured_limits(), stack, job)
        else:
            source = frames.replace_clips(source, options.every, configured_limits(), stack, job)
        if options.dry_run and frames.files:
            job.save_state(frames=frames.thumbnails())
        if options.strict:
            trial = Importer(job, slug, replace(options, dry_run=True), frames)
            _refuse_problems(job, trial.run(source, images))
        report = work.run(source, images)
    if report.is_empty:
        job.save_state(report=(result := report.as_result()))  # a failed job has no result
        causes = " ".join(map(problem_line, result["problems"][:3])) or "There are no files in it."
        raise MocoError(f"Nothing could be imported. {causes}")
    if options.dry_run:
        return report.as_result()
    refresh_statistics(Image, Caption, Label, Suggestion)
    new = work.dataset.images.filter(pk__gt=job.state["last_image"])
    if (percent := params.test_percent) and new.filter(split=Split.UNASSIGNED).exists():
        shares = {Split.UNASSIGNED.value: 100 - percent, Split.TEST.value: percent}
        placed = split_dataset(dataset=work.dataset, ratios=shares, only=new, only_unassigned=True)
        report.notes.append(f"{placed.moved:,} of the new images were set aside as a blind test split.")
    if job.row.attempt > 1:
        report.notes.append(
            "This import was resumed. What it took before it stopped counts as already there."
        )
    if params.upload:
        services.discard_uploads(UploadedFile.objects.filter(dataset=work.dataset, upload=params.upload))
    return report.as_result()


def _refuse_problems(job: JobContext, report: Report) -> None:
    if report.problems:
        report.counts.clear()
        job.save_state(report=(result := report.as_result()))
        causes = " ".join(map(problem_line, result["problems"][:3]))
        raise MocoError(f"Nothing was imported, because a strict import allows no problem. {causes}")


def _open(params: ImportParams, path: str, stack: ExitStack) -> Source:
    roots = settings.MOCO_IMPORT_ROOTS if params.within_roots else None
    if roots is not None and not is_within(Path(path), roots):
        raise MocoError(f"{path} is not in the worker's MOCO_IMPORT_ROOTS.")
    return open_source(Path(path), configured_limits(), stack, roots, params.options.encoding)


def start_batch_undo(*, batch: Batch, user: User) -> Job:
    if Job.objects.filter(pk=batch.job_id, status__in=Job.ACTIVE).exists():
        raise MocoError("This batch is still being imported. Cancel its job or wait for it first.")
    slug = batch.dataset.slug
    title, link = f"Undo the import of {batch.name}", reverse("import", args=[slug])
    return UNDO_BATCH.start(
        UndoBatchParams(batch.pk),
        title=title,
        dataset=batch.dataset,
        user=user,
        link=link,
        once=True,
    )


@UNDO_BATCH.handler
def run_batch_undo(job: JobContext, params: UndoBatchParams) -> dict[str, Any]:
    return undo_batch(batch=Batch.objects.get(pk=params.batch), job=job)
