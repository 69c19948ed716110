"""A table's other kinds of caption, such as translations, each of which goes to a derived dataset."""

from collections import defaultdict
from typing import Any

from datasets.core.copies import relatives
from datasets.core.services import change_settings
from datasets.derived.jobs import bring_up_to_date
from datasets.derived.options import DeriveOptions
from datasets.derived.services import derived_dataset, suggested_slug
from datasets.formats.caption_kinds import Kind, kind_of
from datasets.formats.sources import Source
from datasets.imports.importer import Importer
from datasets.imports.options import Options
from datasets.models import Caption, Dataset
from datasets.models.dataset import Style
from moco_common.languages import main_language
from worker.context import JobContext


def import_other_kinds(main: Importer, source: Source, images: Source | None, job: JobContext) -> None:
    """After an import, add each other kind to its dataset, and say so in that import's report."""
    dataset = main.dataset
    report = main.report
    tables = [table for table in report.recognised if table.get("other_kinds")]
    if not tables:
        return
    if report.counts["images_awaited"]:
        message = "Its other kinds of caption cannot wait for their images. Import it again after those."
        report.problem(tables[0]["file"], None, message)
    _take_main_kind(main, tables[0], job)
    for kind, columns in _columns_by_kind(tables).items():
        wanted = DeriveOptions(kind.language, Style.PARAGRAPH if kind.is_long else Style.SENTENCE)
        existing = _dataset_for(kind, dataset)
        slug = existing.slug if existing else suggested_slug(dataset, wanted)
        headers = ", ".join(dict.fromkeys(name for roles in columns.values() for name in roles["caption"]))
        if main.options.dry_run:
            report.notes.append(f"The captions in {headers} will go to a dataset of their own, {slug}.")
            continue
        with job.writing():
            derived = existing or derived_dataset(source=dataset, slug=slug, options=wanted)
        bring_up_to_date(derived, job)
        options = Options(encoding=main.options.encoding, batch_name=main.options.batch_name, columns=columns)
        own = Importer(job, slug, options, main.frames, only_files=columns.keys()).run(source, images)
        report.problems += [problem for problem in own.problems if problem not in report.problems]
        report.notes.append(
            f"Captions from {headers} that were added to {slug}: {own.counts['captions_added']:,}."
        )


def _dataset_for(kind: Kind, dataset: Dataset) -> Dataset | None:
    """Return another dataset with these images that holds this kind already."""
    language = kind.language or main_language(dataset.language)
    others = relatives(dataset) if dataset.pk else []
    alike = [other for other in others if other.has_paragraphs == kind.is_long]
    exact = [other for other in alike if main_language(other.language) == language]
    english = [other for other in alike if other.is_english and language in ("", "en")]
    return next(iter([*exact, *english]), None)


def _columns_by_kind(tables: list[dict[str, Any]]) -> dict[Kind, dict[str, dict[str, list[str]]]]:
    """Map each kind to the choice of columns, for each file that has it, which reads that kind alone."""
    found: dict[Kind, dict[str, dict[str, list[str]]]] = defaultdict(dict)
    for table in tables:
        for header in table["other_kinds"]:
            if kind := kind_of(header):
                roles = found[kind].setdefault(
                    table["file"], {"image": table["roles"]["image"], "caption": []}
                )
                roles["caption"].append(header)
    return found


def _take_main_kind(main: Importer, table: dict[str, Any], job: JobContext) -> None:
    """A dataset whose first captions these are gets their language and style."""
    dataset = main.dataset
    kind = next(map(kind_of, table["roles"]["caption"]), None)
    if kind is None or dataset.language or _has_earlier_captions(dataset, job):
        return
    style = Style.PARAGRAPH if kind.is_long else dataset.style
    if main.options.dry_run:
        dataset.language = kind.language
        dataset.style = style
        return
    with job.writing():
        change_settings(dataset=dataset, language=kind.language, style=style)


def _has_earlier_captions(dataset: Dataset, job: JobContext) -> bool:
    if dataset.pk is None:
        return False
    own_batch = dataset.batches.filter(job_id=job.id).values("id")
    return Caption.objects.filter(image__dataset=dataset).exclude(batch_id__in=own_batch).exists()
