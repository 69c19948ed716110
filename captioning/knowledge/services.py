"""Reading and writing the knowledge store, also as a CSV, TSV or xlsx table."""

import io
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.urls import reverse

from captioning.knowledge.forms import WikipediaForm
from captioning.models import KnowledgeEntry
from datasets.core.captions import one_line
from datasets.core.tables import Table
from datasets.formats import xlsx
from datasets.formats.columns import header_key
from datasets.formats.records import ReadContext, ReadError, SourceFile
from datasets.formats.tables import DELIMITERS, Row, delimited_rows, split_lines
from datasets.formats.text import open_text
from datasets.formats.values import as_text
from datasets.models import Dataset, Role, User
from moco_common.english import class_key
from moco_common.errors import MocoError
from worker.kinds import JobKind, NoParams
from worker.models import Job

MAX_SENTENCES = 20
LONGEST_SENTENCE = 2000
_BATCH = 500
# Not after an initial or a common abbreviation, as in "U.S. Navy" or "e.g. Boeing".
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|Mk|Jr|Co|vs|pl|sp)\.)(?<!\b(?:Mrs|Inc|Ltd|lit|spp|syn)\.)"
    r"(?<=[.!?])\s+(?![a-z])|(?<=[。！？])|\n"
)
MAX_BYTES = 20 * 1000**2
_ADVICE = "save the file as UTF-8 and upload it again"
_HEADERS = {
    "label": ("label", "class", "name", "term"),
    "text": ("text", "sentence", "sentences", "description", "definition"),
    "source": ("source", "url"),
    "licence": ("licence", "license"),
}


WORDNET = JobKind("knowledge-wordnet", NoParams, role=Role.ADMIN, queue="models")


@dataclass(frozen=True)
class WikipediaParams:
    contact: str
    cnn_labels: bool


WIKIPEDIA = JobKind("knowledge-wikipedia", WikipediaParams, role=Role.ADMIN, queue="models")


def split_sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := one_line(part))]


def make_entry(
    label: str, sentences: Iterable[str], source: str, licence: str, origin: int
) -> KnowledgeEntry:
    """Checked, and not yet saved."""
    label, source, licence = map(one_line, (label, source, licence))
    lines = list(dict.fromkeys(filter(None, map(one_line, sentences))))
    if not label:
        raise MocoError("The label is empty.")
    if not 1 <= len(lines) <= MAX_SENTENCES:
        raise MocoError(f"An entry takes from 1 to {MAX_SENTENCES} sentences, not {len(lines):,}.")
    limits = {"label": (label, 200), "source": (source, 2000), "licence": (licence, 200)}
    for name, (text, limit) in {**limits, "sentence": (max(lines, key=len), LONGEST_SENTENCE)}.items():
        if len(text) > limit:
            raise MocoError(f"The {name} has {len(text):,} characters; the limit is {limit:,}.")
    return KnowledgeEntry(
        key=class_key(label), label=label, sentences=lines, source=source, licence=licence, origin=origin
    )


@transaction.atomic
def save_entries(*, entries: Iterable[KnowledgeEntry]) -> int:
    """Returns how many were saved. An entry of a higher origin stays as it is."""
    origins = dict(KnowledgeEntry.objects.values_list("key", "origin"))
    saved = {entry.key: entry for entry in entries if entry.origin >= origins.get(entry.key, 0)}
    KnowledgeEntry.objects.bulk_create(
        saved.values(),
        batch_size=_BATCH,
        update_conflicts=True,
        unique_fields=["key"],
        update_fields=["label", "sentences", "source", "licence", "origin"],
    )
    return len(saved)


@transaction.atomic
def edit_entry(*, old: KnowledgeEntry | None, new: KnowledgeEntry) -> None:
    """Save an entry in the place of the one that was opened, even if its label has changed."""
    if old and old.key != new.key:
        if KnowledgeEntry.objects.filter(key=new.key).exists():
            raise MocoError(f"{new.label} has an entry already. Edit that one, or delete it first.")
        KnowledgeEntry.objects.filter(pk=old.pk).delete()
    save_entries(entries=[new])


def only_changed(entries: Iterable[KnowledgeEntry]) -> list[KnowledgeEntry]:
    """The rest keep their origin, so a download can be edited and uploaded without blocking later fills."""

    def content(entry: KnowledgeEntry) -> tuple[str, ...]:
        return entry.label, " ".join(entry.sentences), entry.source, entry.licence

    stored = set(map(content, KnowledgeEntry.objects.all()))
    return [entry for entry in entries if content(entry) not in stored]


def entries_for(labels: Collection[str]) -> list[KnowledgeEntry]:
    return list(KnowledgeEntry.objects.filter(key__in={class_key(label) for label in labels}))


def read_entries(name: str, data: bytes) -> tuple[list[KnowledgeEntry], str]:
    """Return a file's entries, one for each label, and a warning if it is not Unicode. A fault refuses it."""
    if len(data) > MAX_BYTES:
        raise MocoError(f"The file is over the limit of {MAX_BYTES // 1000**2} MB.")
    reading = ReadContext(SourceFile(name, len(data), lambda: io.BytesIO(data)), encoding_advice=_ADVICE)
    try:
        is_workbook = data.startswith(b"PK\x03\x04")
        tables = [list(rows) for _, rows in xlsx.sheets(reading)] if is_workbook else [_delimited(reading)]
        for problem in reading.problems:
            raise ReadError(problem.message, problem.line)
        entries: dict[str, KnowledgeEntry] = {}
        for rows in tables:
            _add_entries(rows, entries)
    except ReadError as error:
        raise MocoError(
            f"{name}{f', line {error.line}' if error.line else ''}: {error} Nothing was saved."
        ) from error
    if not entries:
        raise MocoError(f"{name} needs a header with the columns “label” and “text”, and rows under it.")
    return list(entries.values()), reading.encoding_warning


def _delimited(reading: ReadContext) -> list[Row]:
    with open_text(reading) as text:
        lines = list(text)

    def most_columns(delimiter: str) -> int:
        return max((len(_columns(row)) for row in split_lines(lines[:30], delimiter)), default=0)

    delimiter = max(DELIMITERS, key=most_columns)
    return list(delimited_rows(reading, delimiter))


def _columns(cells: Iterable[object]) -> dict[str, int]:
    keys = [header_key(cell) for cell in cells]
    return {
        role: keys.index(name) for role, names in _HEADERS.items() for name in names[::-1] if name in keys
    }


def _add_entries(rows: list[Row], entries: dict[str, KnowledgeEntry]) -> None:
    header: list[str] = []
    for line, row in rows:
        cells = [as_text(cell).strip("\x1a") for cell in row]
        if not header and _columns(cells).keys() >= {"label", "text"}:
            header = cells
            columns = _columns(cells)
        if not header or cells == header or not any(cells):
            continue
        if any(cells[len(header) :]):
            raise ReadError("The row has more cells than the header. Put the text in double quotes.", line)
        given = {role: cells[at] for role, at in columns.items() if at < len(cells)}
        label, text, source, licence = (given.get(role, "") for role in _HEADERS)
        earlier = entries.get(class_key(label), KnowledgeEntry(sentences=[]))
        try:
            entry = make_entry(
                label,
                [*earlier.sentences, *split_sentences(text)],
                _both(earlier.source, source),
                _both(earlier.licence, licence),
                KnowledgeEntry.Origin.ADMIN,
            )
        except MocoError as error:
            raise ReadError(str(error), line) from error
        entries[entry.key] = entry


def _both(earlier: str, later: str) -> str:
    return "; ".join(dict.fromkeys(filter(None, [*earlier.split("; "), later])))


def as_table(entries: Iterable[KnowledgeEntry]) -> Table:
    return Table([*_HEADERS], [[e.label, "\n".join(e.sentences), e.source, e.licence] for e in entries])


def start_filling(*, dataset: Dataset, source: str, options: Mapping[str, Any], user: User) -> Job:
    """Start filling the store from "WordNet" or "Wikipedia", whose `options` are those of WikipediaForm."""
    title = f"Fill the knowledge store from {source}"
    link = reverse("knowledge", args=[dataset.slug])
    if source != "Wikipedia":
        return WORDNET.start(NoParams(), dataset=dataset, title=title, user=user, link=link)
    form = WikipediaForm(options)
    if not form.is_valid():
        raise MocoError(str(form.errors["contact"][0]))
    params = WikipediaParams(**form.cleaned_data)
    return WIKIPEDIA.start(params, dataset=dataset, title=title, user=user, link=link)
