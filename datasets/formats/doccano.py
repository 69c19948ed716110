"""doccano's JSON Lines. Its `label` holds captions in a captioning project, and classes in any other."""

from collections.abc import Iterator
from itertools import islice

from datasets.formats.json_items import Item
from datasets.formats.json_records import json_objects, record_entries
from datasets.formats.language import reads_as_sentences
from datasets.formats.records import Entry, Head, ReadContext

_RECORD_KEYS = ["filename"]


def matches(head: Head) -> bool:
    return head.has_keys("filename", "label|bbox|segmentation", "Comments")


def read(context: ReadContext) -> Iterator[Entry]:
    silent = ReadContext(context.file, context.limits, encoding=context.encoding)
    labels = [record.get("label") for record, _ in islice(json_objects(silent, _RECORD_KEYS), 200)]
    if not context.columns and reads_as_sentences(labels):
        context.columns = {"caption": ["label"]}
    return record_entries(context, _records(context))


def _records(context: ReadContext) -> Iterator[Item]:
    """Yield the records. Comments are remarks between annotators, and no captions unless chosen."""
    is_chosen = bool(context.columns)
    for record, line in json_objects(context, _RECORD_KEYS):
        if not is_chosen and record.pop("Comments", None):
            context.report_once("Not taken: “Comments”. If they are captions, use --column caption=Comments.")
        yield Item(None, record, line, True)
