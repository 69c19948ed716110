"""Importing in the browser: send files or name a server folder, look at the preview, then confirm."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from django.conf import settings
from django.contrib import messages
from django.core.files import File
from django.db.models import Max
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from datasets.core.permissions import current_user, dataset_page
from datasets.core.views import paginate, parse_id, post_data, refusal_on
from datasets.formats.columns import CHOICES
from datasets.formats.sources import is_junk
from datasets.imports import services
from datasets.imports.batches import batch_progress
from datasets.imports.forms import ImportOptionsForm
from datasets.imports.jobs import import_that_followed, report_of, start_batch_undo, start_import
from datasets.imports.kinds import IMPORT, UNDO_BATCH
from datasets.imports.options import ImportParams, Options
from datasets.models import Dataset, Role
from moco_common.errors import MocoError


@dataset_page(Role.ADMIN)
def import_page(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    if request.method == "POST":
        params = ImportParams(Options(dry_run=True, derive=True), **_chosen_source(request))
        job = start_import(slug=dataset.slug, params=params, user=current_user(request))
        return redirect("import-report", dataset.slug, job.pk)
    page = paginate(request, dataset.waiting.order_by("id"), 50)
    imports = IMPORT.of(dataset)
    context = {
        "upload": uuid4(),
        "server_folders": _server_folders(),
        "page": page,
        "awaited": [{"file": row.file, **json.loads(row.entry)} for row in page],
        "last_waiting": dataset.waiting.aggregate(last=Max("id"))["last"],
        "batches": batch_progress(dataset),
        "undoing": UNDO_BATCH.latest(dataset),
        "uploads": services.waiting_uploads(dataset),
        "imports": imports.filter(params__options__dry_run=False).defer("log", "result", "state")[:10],
    }
    return render(request, "imports/import.html", context)


@require_POST
@dataset_page(Role.ADMIN)
def discard_upload(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    services.discard_upload(dataset=dataset, upload=_upload_id(request))
    messages.success(request, "The upload is discarded.")
    return redirect("import", dataset.slug)


@require_POST
@dataset_page(Role.ADMIN)
def undo_batch(request: HttpRequest, dataset: Dataset, batch_id: int) -> HttpResponse:
    batch = get_object_or_404(dataset.batches, pk=batch_id)
    start_batch_undo(batch=batch, user=current_user(request))
    return redirect("import", dataset.slug)


@require_POST
@dataset_page(Role.ADMIN)
def clear_waiting(request: HttpRequest, dataset: Dataset) -> HttpResponse:
    count = services.clear_waiting(dataset=dataset, last_id=parse_id(request.POST.get("last", "")))
    messages.success(request, f"Entries that no longer wait: {count:,}.")
    return redirect("import", dataset.slug)


def _chosen_source(request: HttpRequest) -> dict[str, Any]:
    if path := request.POST.get("path", "").strip():
        return {"path": path, "within_roots": True}
    return {"upload": str(_upload_id(request))}


def _upload_id(request: HttpRequest) -> UUID:
    try:
        return UUID(request.POST.get("upload", ""))
    except ValueError:
        raise MocoError("Choose files, a folder or a zip to import.") from None


def _server_folders() -> list[Path]:
    found = []
    for root in settings.MOCO_IMPORT_ROOTS:
        children = sorted(root.glob("*"))[:500]
        found += [root, *(c for c in children if not is_junk(c.name) and (c.is_dir() or c.suffix == ".zip"))]
    return found


@require_POST
@dataset_page(Role.ADMIN)
def receive_upload(request: HttpRequest, dataset: Dataset, upload: UUID) -> HttpResponse:
    # Names travel in fields of their own, because Django drops the folders from a file's name.
    names = request.POST.getlist("names")
    files: list[File] = list(request.FILES.getlist("files"))
    if not files or len(names) != len(files):
        return JsonResponse({"detail": "Send one name with each file."}, status=400)
    services.receive_files(dataset=dataset, upload=upload, files=list(zip(names, files, strict=True)))
    return JsonResponse({"received": len(files)})


@dataset_page(Role.ADMIN)
def import_report(request: HttpRequest, dataset: Dataset, job_id: int) -> HttpResponse:
    job = get_object_or_404(IMPORT.of(dataset), pk=job_id)
    report = report_of(job)
    tables = [found for found in report.get("recognised", []) if found.get("headers")][:20]
    earlier = IMPORT.params_of(job)
    form = _options_form(request, dataset, earlier, report)
    is_preview = earlier.options.dry_run
    imported = import_that_followed(job) if is_preview else None
    if imported and request.method == "POST":
        return redirect("import-report", dataset.slug, imported.pk)
    has_files = not earlier.upload or dataset.uploads.filter(upload=earlier.upload).exists()
    is_open = is_preview and not imported and has_files
    if form.is_valid() and is_open:
        changed_columns = _changed_columns(request, tables)
        chosen = form.options(columns={**earlier.options.column_roles(), **changed_columns})
        # A change to what is read is previewed too, so that nobody imports what they have not seen.
        reads_otherwise = bool(changed_columns) or _reading(chosen.options) != _reading(earlier.options)
        options = replace(chosen.options, dry_run=reads_otherwise or "again" in request.POST)
        params = replace(earlier, options=options, test_percent=chosen.test_percent, preview=job.pk)
        with refusal_on(form):
            following = start_import(slug=dataset.slug, params=params, user=current_user(request))
            return redirect("import-report", dataset.slug, following.pk)
    context = {
        "job": job,
        "report": report,
        "is_preview": is_preview,
        "is_open": is_open,
        "imported": imported,
        "form": form,
        "tables": [{**table, "columns": _columns_of(table)} for table in tables],
        "page": paginate(request, report.get("problems", []), 100),
    }
    return render(request, "imports/report.html", context)


def _options_form(
    request: HttpRequest, dataset: Dataset, earlier: ImportParams, report: dict[str, Any]
) -> ImportOptionsForm:
    """Return the form as the preview was made, without the options that its files give no use for."""
    initial = {**asdict(earlier.options), "test_percent": earlier.test_percent}
    if earlier.preview is None and not earlier.test_percent:  # Nobody has chosen a share yet.
        initial["test_percent"] = services.suggested_test_percent(dataset, report)
    form = ImportOptionsForm(post_data(request), initial=initial)
    if not any(found["format"] == "Video" for found in report.get("recognised", [])):
        del form.fields["every"]
    if not any(found.get("other_kinds") for found in report.get("recognised", [])):
        del form.fields["derive"]
    if not (report.get("label_conflicts") or earlier.options.replace_labels):
        del form.fields["replace_labels"]
    return form


def _reading(options: Options) -> tuple[str, str, float]:
    return options.format_name, options.encoding, options.every


def _columns_of(table: dict[str, Any]) -> list[tuple[str, str]]:
    role_of = {header: role for role, headers in table["roles"].items() for header in headers}
    return [(header, role_of.get(header, "")) for header in table["headers"]]


def _changed_columns(request: HttpRequest, tables: list[dict[str, Any]]) -> dict[str, dict[str, list[str]]]:
    changed = {}
    for number, table in enumerate(tables):
        roles = request.POST.getlist(f"roles-{number}")
        if roles and roles != [role for _, role in _columns_of(table)]:
            pairs = list(zip(table["headers"], roles, strict=False))
            changed[table["file"]] = {role: [name for name, its in pairs if its == role] for role in CHOICES}
    return changed
