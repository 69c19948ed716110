"""Karpathy's split files: dataset_coco.json and the many that copy its shape."""

import json
import re
from collections.abc import Iterable, Iterator

from datasets.formats import values
from datasets.formats.json_items import json_items
from datasets.formats.records import Entry, ExportedImage, ReadContext, Text, Texts
from datasets.formats.values import as_text, excerpt, identifier


def read_karpathy(context: ReadContext) -> Iterator[Entry]:
    for key, record, line, _ in json_items(context):
        if (key or "images").lower() != "images":
            continue
        name = as_text(record.get("filename") or record.get("file_name")) if isinstance(record, dict) else ""
        if not name or not isinstance(record.get("sentences"), list):
            context.report(line, f"The image {excerpt(name or record)} needs “filename” and “sentences”.")
            continue
        captions: list[Text] = []
        for sentence in record["sentences"]:
            fields = sentence if isinstance(sentence, dict) else {"raw": sentence}
            text = values.caption_value(fields)
            tokens = fields.get("tokens")
            if text is None and "raw" not in fields and isinstance(tokens, list):
                text = " ".join(map(as_text, tokens))
                context.note("Sentences with no “raw” text were joined from their tokens.")
            captions += values.caption(
                context, text, image=name, line=line, id=identifier(fields.get("sentid"))
            )
        yield Entry(
            name,
            line,
            identifier(record.get("cocoid", record.get("imgid"))),
            folder=as_text(record.get("filepath")),
            split=values.read_split(context, record.get("split"), line),
            captions=Texts.of(captions),
            metadata=values.metadata_json(context, values.fields_in(record.get("metadata"))),
        )


def karpathy_file(dataset: str, images: Iterable[ExportedImage]) -> Iterator[str]:
    """Yield the pieces of a Karpathy file. `imgid` counts from 0, and `cocoid` is the exported id."""
    yield f'{{"dataset":{json.dumps(dataset)},"images":[\n'
    for position, image in enumerate(images):
        sentences = [
            {
                "raw": caption.text,
                "tokens": re.findall(r"\w+", caption.text.lower()),
                "imgid": position,
                "sentid": caption.id,
                "origin": caption.origin,
                "annotator": caption.annotator,
            }
            for caption in image.captions
        ]
        record = {
            "filepath": image.split,
            "filename": image.name,
            "split": image.split,
            "imgid": position,
            "cocoid": image.id,
            "sentids": [caption.id for caption in image.captions],
            "sentences": sentences,
            **({"metadata": image.fields} if image.fields else {}),
        }
        separator = ",\n" if position else ""
        yield separator + json.dumps(record, separators=(",", ":"))
    yield "\n]}\n"
