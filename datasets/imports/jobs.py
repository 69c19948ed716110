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
from datasets.imports import services
from datasets.imports.frames import Frames
from datasets.imports.importer import Importer, configured_limits
from datasets.imports.kinds import IMPORT, UNDO_BATCH, UndoBatchParams
from datasets.imports.options import ImportParams, Options
from datasets.imports.other_kinds import import_other_kinds
from datasets.imports.report import Report, problem_line
from datasets.imports.undoing import undo_batch
from datasets.models import Batch, Caption, Dataset, Image, Label, Suggestion, UploadedFile, User
from datasets.splits.services import set_aside_for_test
from moco_common.errors import MocoError
from moco_common.text import encoding_name
from worker.context import JobContext
from worker.db.connection import refresh_statistics
from worker.models import Job

MIN_INTERVAL = 0.01
MAX_INTERVAL = 86_400


def start_import(
    *, slug: str, params: ImportParams, user: User | None = None, foreground: bool = False
) -> Job:
    """Import a path on the worker's disk, or a browser's upload. The dataset need not exist yet."""
    dataset = Dataset(slug=slug, name=slug)
    try:
        dataset.clean_fields()
    except ValidationError:
        raise MocoError(f"{slug!r} cannot name a dataset: use up to 80 letters, digits, - and _.") from None
    if params.within_roots and not is_within(Path(params.path), settings.MOCO_IMPORT_ROOTS):
        raise MocoError(f"{params.path} is not inside a folder that MOCO_IMPORT_ROOTS lists.")
    params = replace(params, options=_cleaned(params.options))
    verb = "Preview" if params.options.dry_run else "Import"
    source = services.upload_name(slug, params.upload) if params.upload else Path(params.path).name
    title = f"{verb} {source or params.path}".encode(errors="replace").decode()
    return IMPORT.start(params, dataset=dataset, title=title, user=user, foreground=foreground)


def _cleaned(options: Options) -> Options:
    options.column_roles()  # refuses a wrong column now, not in the job
    if not MIN_INTERVAL <= options.every <= MAX_INTERVAL:
        raise MocoError(f"Frames can be taken every {MIN_INTERVAL:g} to {MAX_INTERVAL:,} seconds.")
    tags = tuple(filter(None, map(one_line, options.tags)))
    batch_name = one_line(options.batch_name)
    if any(len(text) > MAX_FIELD_LENGTH for text in (*tags, batch_name)):
        raise MocoError(f"A tag or a batch's name has at most {MAX_FIELD_LENGTH} characters.")
    encoding = encoding_name(options.encoding) if options.encoding else ""
    return replace(options, tags=tags, batch_name=batch_name, encoding=encoding)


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
    frames = Frames(slug)
    work = Importer(job, slug, options, frames)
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
        if options.derive and not report.is_empty:
            import_other_kinds(work, source, images, job)
    if report.is_empty:
        job.save_state(report=(result := report.as_result()))  # a failed job has no result
        causes = " ".join(map(problem_line, result["problems"][:3])) or "There are no files in it."
        raise MocoError(f"Nothing could be imported. {causes}")
    if options.dry_run:
        return report.as_result()
    refresh_statistics(Image, Caption, Label, Suggestion)
    new = work.dataset.images.filter(pk__gt=job.state["last_image"])
    if params.test_percent and not work.dataset.source_id:
        report.notes.append(
            set_aside_for_test(
                dataset=work.dataset, images=new, percent=params.test_percent, progress=job.progress
            )
        )
    if job.row.attempt > 1:
        report.notes.append("This import was resumed. The counts include what it took before it stopped.")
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
    if batch.undone_at:
        raise MocoError("This batch was already undone.")
    alongside = Batch.objects.filter(job_id=batch.job_id, undone_at=None, dataset__source=batch.dataset)
    if names := ", ".join(alongside.values_list("dataset__name", flat=True)):
        raise MocoError(f"This import also gave captions to other datasets. First undo it in these: {names}.")
    title = f"Undo the import of {batch.name}"
    link = reverse("import", args=[batch.dataset.slug])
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
