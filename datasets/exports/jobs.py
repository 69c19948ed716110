"""Exporting a snapshot to a path, or to a zip in storage for a browser to download."""

import hashlib
import json
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import QuerySet
from django.http import FileResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from datasets.core.redactions import all_hidden_regions, regions_digest
from datasets.core.selectors import dataset_of
from datasets.core.storage import open_stream
from datasets.exports.card import dataset_card
from datasets.exports.companions import Companion, related_datasets, require_every_kind_in_every_split
from datasets.exports.contents import Contents
from datasets.exports.croissant import croissant
from datasets.exports.destinations import Opener, into_path, into_zip
from datasets.exports.options import ExportParams
from datasets.exports.writers import LAYOUTS
from datasets.formats.records import ExportedImage
from datasets.formats.scanner import GENERATOR, MANIFEST, OTHER_KINDS
from datasets.models import Dataset, Role, Split, User
from datasets.releases.services import get_release
from datasets.snapshots.services import get_snapshot, take_snapshot
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job

DOWNLOADS_KEPT = 10


EXPORT = JobKind("export", ExportParams, role=Role.ADMIN)


def start_export(
    *, dataset: Dataset, params: ExportParams, user: User | None = None, foreground: bool = False
) -> Job:
    if params.release and params.snapshot is not None:
        raise MocoError("Choose either a release or a snapshot. A release has its own.")
    if params.release:
        get_release(dataset, params.release)
    if params.snapshot is not None:
        get_snapshot(dataset, params.snapshot)
    options = replace(
        params.options,
        splits=tuple(sorted(set(params.options.splits))),
        others=tuple(dict.fromkeys(params.options.others)),
    )
    if LAYOUTS[options.format].needs_images:
        options = replace(options, with_images=True)
    if options.format == "coco-results" and (options.with_images or options.approved_only):
        raise MocoError("COCO results hold suggestions, so they come without images and are never approved.")
    if options.holds_labels and options.approved_only:
        raise MocoError("This format holds labels, and only captions are approved.")
    if options.others and (options.holds_labels or options.format == "coco-results"):
        raise MocoError("This format holds no captions, so it cannot hold another dataset's.")
    related_datasets(dataset, options.others, params.release)
    if options.model and options.format != "coco-results":
        raise MocoError("A model can be named only for the coco-results format.")
    return EXPORT.start(
        replace(params, options=options),
        title=f"Export {dataset.name} as {LAYOUTS[options.format].title}",
        dataset=dataset,
        user=user,
        link="" if params.out else reverse("export", args=[dataset.slug]),
        foreground=foreground,
    )


def downloads(dataset: Dataset) -> QuerySet[Job]:
    """Return the dataset's export jobs that make a download, newest first."""
    return EXPORT.of(dataset).filter(params__out="")


def download_name(dataset: Dataset, job_id: int) -> str:
    return f"exports/{dataset.pk}/{job_id}.zip"


def has_outdated_regions(job: Job, digest: str) -> bool:
    """Say whether an export's images were written before the hidden regions became those of `digest`."""
    return EXPORT.params_of(job).options.with_images and job.result.get("regions", "") != digest


def discard_downloads(dataset: Dataset, keep: int = 0) -> None:
    for job_id in downloads(dataset).values_list("id", flat=True)[keep:]:
        default_storage.delete(download_name(dataset, job_id))


@EXPORT.handler
def run_export(job: JobContext, params: ExportParams) -> dict[str, Any]:
    dataset = dataset_of(job)
    job.progress(0, 0, "Reading the dataset")
    release = get_release(dataset, params.release) if params.release else None
    if release:
        snapshot = release.snapshot
    elif (number := params.snapshot) is not None:
        snapshot = get_snapshot(dataset, number)
    else:
        snapshot = take_snapshot(dataset=dataset, user=job.row.created_by)
    contents = Contents(snapshot, params.options, release)
    _require_content(contents)
    for other in related_datasets(dataset, params.options.others, params.release):
        companion = Companion(contents, other, job.row.created_by)
        _require_content(companion, f" of {other.slug}")
        contents.add_companion(companion)
    if contents.companions and LAYOUTS[params.options.format].has_columns:
        if params.options.format == "imagefolder":
            require_every_kind_in_every_split(contents)
        contents.count_all_kinds()
    if params.out:
        out = Path(params.out)
        with into_path(out) as opener:
            names = _write(job, contents, opener)
        result: dict[str, Any] = {
            "files": [str(out / name) for name in names] if out.is_dir() else [str(out)]
        }
    else:
        result = _write_download(job, contents)
    counts = {split: dict(contents.counts[split]) for split in Split.values if split in contents.counts}
    return {
        **result,
        "snapshot": snapshot.number,
        "release": release and release.version,
        "splits": counts,
        "images_left_out": contents.images_left_out,
        "removed": contents.removed(),
        "with": {slug: other.origins.total() for slug, other in contents.companions.items()},
    }


def _require_content(contents: Contents, whose: str = "") -> None:
    options = contents.options
    has_content = any(count["captions"] or count["labels"] for count in contents.counts.values())
    if not has_content and options.format != "coco-results":
        where = f" in {' or '.join(options.splits)}" if options.splits else ""
        lacking = {"coco-instances": "labels", "yolo": "boxes"}.get(options.format, "captions")
        if options.approved_only:
            lacking = f"approved {lacking}"
        raise MocoError(f"There are no {lacking}{whose}{where} to export.")


def _write_download(job: JobContext, contents: Contents) -> dict[str, Any]:
    snapshot = contents.snapshot
    with tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as file:
        with into_zip(file) as opener:
            _write(job, contents, opener)
        size = file.tell()
        default_storage.save(name := download_name(snapshot.dataset, job.id), File(file))
    if not snapshot.dataset.snapshots.filter(pk=snapshot.pk, purged_images=snapshot.purged_images).exists():
        default_storage.delete(name)
        raise MocoError("An image was purged during the export. Export again.")
    discard_downloads(snapshot.dataset, keep=DOWNLOADS_KEPT)
    return {"bytes": size, "regions": regions_digest(contents.regions)}


def _write(job: JobContext, contents: Contents, opener: Opener) -> list[str]:
    options = contents.options
    snapshot = contents.snapshot
    layout = LAYOUTS[options.format]
    total = sum(counts["images"] for counts in contents.counts.values())
    listed: list[dict[str, Any]] = []

    def counted(images: Iterable[ExportedImage], stage: str) -> Iterator[ExportedImage]:
        for done, image in enumerate(images):
            job.progress(min(done, total), total, stage)
            yield image

    def add(name: str, pieces: Iterable[str | bytes]) -> None:
        digest = hashlib.sha256()
        size = 0
        with opener(name) as file:
            for piece in pieces:
                data = piece.encode() if isinstance(piece, str) else piece
                digest.update(data)
                size += file.write(data)
        listed.append({"path": name, "bytes": size, "sha256": digest.hexdigest()})

    rows = contents.images_of_all_kinds() if layout.has_columns else contents.images()
    for name, texts in layout.files(contents, counted(rows, "Writing annotations")):
        add(name, texts)
    if not layout.has_columns:
        for slug, other in contents.companions.items():
            for name, texts in layout.files(
                other, counted(other.images(), f"Writing the captions of {slug}")
            ):
                add(f"{OTHER_KINDS}/{slug}/{name}", texts)
    add("croissant.json", [json.dumps(croissant(contents, layout, listed), indent=1), "\n"])
    if options.with_images and layout.image_path:
        for image in counted(contents.images_of_all_kinds(), "Copying images"):
            add(layout.image_path.format(split=image.split, name=image.name), [contents.image_bytes(image)])
    add("README.md", [dataset_card(contents, layout)])
    manifest = {
        "generator": GENERATOR,
        "dataset": contents.details.slug,
        "release": contents.release and contents.release.version,
        "snapshot": {"number": snapshot.number, "content_hash": snapshot.content_hash},
        "options": {name: value for name, value in asdict(options).items() if name != "others"},
        **({"with": _companion_facts(contents)} if contents.companions else {}),
        "splits": dict(sorted(contents.counts.items())),
        "origins": dict(sorted(contents.origins.items())),
        "removed": contents.removed(),
        "files": listed,
    }
    add(MANIFEST, [json.dumps(manifest, indent=1).encode() + b"\n"])
    return [str(file["path"]) for file in listed]


def _companion_facts(contents: Contents) -> dict[str, Any]:
    return {
        slug: {
            "language": other.language,
            "style": other.details.style,
            "snapshot": {"number": other.snapshot.number, "content_hash": other.snapshot.content_hash},
            "origins": dict(sorted(other.origins.items())),
        }
        for slug, other in contents.companions.items()
    }


def zip_response(dataset: Dataset, job_id: int) -> FileResponse:
    """Stream the zip of a finished export."""
    job = get_object_or_404(downloads(dataset), pk=job_id, status=Job.Status.DONE)
    if not default_storage.exists(name := download_name(dataset, job.pk)):
        raise MocoError("This export is no longer kept. Export its snapshot again.")
    if has_outdated_regions(job, regions_digest(all_hidden_regions(dataset))):
        raise MocoError("The hidden regions have changed since this export was made. Export it again.")
    version = job.result.get("release") or job.result["snapshot"]
    file_name = f"{dataset.slug}-{version}-{EXPORT.params_of(job).options.format}.zip"
    size = {"Content-Length": default_storage.size(name)}
    return FileResponse(open_stream(name), as_attachment=True, filename=file_name, headers=size)
