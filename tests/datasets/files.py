"""Small sources for import tests, and what a dataset holds afterwards."""

import io
import json
import zipfile

import openpyxl
from PIL import Image as Picture

from datasets.formats.detection import HEAD_BYTES, detect_format, read_entries
from datasets.formats.records import ReadContext, SourceFile
from datasets.models import Caption, Image


def picture(number=0, kind="JPEG", **options):
    """Different numbers give different bytes."""
    Picture.new("RGB", (40 + number, 20), "teal").save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def as_bytes(content):
    if isinstance(content, int):
        return picture(content)
    if isinstance(content, list | dict):
        content = json.dumps(content, indent=1)
    return content.encode() if isinstance(content, str) else content


def write(folder, files):
    """A number stands for that picture, and a list or dict for its JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def coco(captions, first_id=1):
    ids = {name: number for number, name in enumerate(captions, start=first_id)}
    pairs = [(ids[name], text) for name, texts in captions.items() for text in texts]
    return {
        "images": [{"id": number, "file_name": name} for name, number in ids.items()],
        "annotations": [{"id": n, "image_id": i, "caption": t} for n, (i, t) in enumerate(pairs, first_id)],
    }


def read(name, content, format_name=None, **options):
    """One file's entries, and its reading with the problems."""
    data = as_bytes(content)
    reading = ReadContext(SourceFile(name, len(data), lambda: io.BytesIO(data)), **options)
    format_name = format_name or detect_format(reading, data[:HEAD_BYTES])
    return read_entries(reading, format_name) if format_name else [], reading


def captions_in(slug):
    found = {name: [] for name in Image.objects.filter(dataset__slug=slug).values_list("name", flat=True)}
    live = Caption.objects.filter(image__dataset__slug=slug, status__in=Caption.LIVE).order_by("id")
    for name, text in live.values_list("image__name", "text"):
        found[name].append(text)
    return found


def splits_in(slug):
    return dict(Image.objects.filter(dataset__slug=slug).values_list("name", "split"))


def messages(result):
    return " ".join(problem["message"] for problem in result["problems"])
