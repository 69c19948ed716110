"""Entries that were imported before their images. They are taken in when the images come."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import fields, replace

from datasets.formats.records import Box, Entry, Text, Texts
from datasets.formats.scanner import AnnotationFile
from datasets.models import Dataset, WaitingEntry
from worker.db import bulk

SourcedEntry = tuple[AnnotationFile, Entry]


def load_pending(slug: str) -> list[AnnotationFile]:
    listings: dict[tuple[str, int], AnnotationFile] = {}
    rows = WaitingEntry.objects.filter(dataset__slug=slug).order_by("id")
    for pk, file, job_id, text in rows.values_list("id", "file", "job_id", "entry").iterator(2000):
        entry = Entry(**json.loads(text), stored_id=pk)
        entry.captions = Texts.of(map(Text._make, entry.captions))
        entry.suggestions = tuple(entry.suggestions)
        entry.labels = tuple(
            Box(name, corners and tuple(corners), rest) for name, corners, rest in entry.labels
        )
        listings.setdefault((file, job_id), AnnotationFile(file, [], is_waiting=True)).entries.append(entry)
    return list(listings.values())


def save_pending(*, dataset: Dataset, entries: Sequence[SourcedEntry], job_id: int) -> None:
    """Store entries until their images are imported, once each. Call it in a transaction."""
    names = [each.name for each in fields(Entry) if each.name != "stored_id"]
    rows = {}
    for listing, entry in entries:
        entry = replace(entry, split=entry.split or listing.split)
        content = {name: getattr(entry, name) for name in names} | {"captions": list(entry.captions)}
        digest = hashlib.sha256(json.dumps([listing.file, content | {"line": 0}]).encode()).hexdigest()
        rows[digest] = (dataset.pk, listing.file, job_id, digest, json.dumps(content))
    for digest in dataset.waiting.filter(digest__in=list(rows)).values_list("digest", flat=True):
        del rows[digest]
    bulk.insert_rows(WaitingEntry, ["dataset_id", "file", "job_id", "digest", "entry"], list(rows.values()))
