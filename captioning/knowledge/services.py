"""Reading and writing the knowledge store."""

import re
from collections.abc import Collection, Iterable

from django.db import transaction

from captioning.models import KnowledgeEntry
from datasets.core.captions import one_line
from moco_common.english import class_key
from moco_common.errors import MocoError

MAX_SENTENCES = 20
LONGEST_SENTENCE = 2000
_BATCH = 500
# Not after an initial or a common abbreviation, as in "U.S. Navy" or "e.g. Boeing".
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|Mk|Jr|Co|vs|pl|sp)\.)(?<!\b(?:Mrs|Inc|Ltd|lit|spp|syn)\.)"
    r"(?<=[.!?])\s+(?![a-z])|(?<=[。！？])|\n"
)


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
    saved = {each.key: each for each in entries if each.origin >= origins.get(each.key, 0)}
    KnowledgeEntry.objects.bulk_create(
        saved.values(),
        batch_size=_BATCH,
        update_conflicts=True,
        unique_fields=["key"],
        update_fields=["label", "sentences", "source", "licence", "origin"],
    )
    return len(saved)


def only_changed(entries: Iterable[KnowledgeEntry]) -> list[KnowledgeEntry]:
    """The rest keep their origin, so a download can be edited and uploaded without blocking later fills."""

    def content(entry: KnowledgeEntry) -> tuple[str, ...]:
        return entry.label, " ".join(entry.sentences), entry.source, entry.licence

    stored = set(map(content, KnowledgeEntry.objects.all()))
    return [entry for entry in entries if content(entry) not in stored]


def entries_for(labels: Collection[str]) -> list[KnowledgeEntry]:
    return list(KnowledgeEntry.objects.filter(key__in={class_key(label) for label in labels}))
