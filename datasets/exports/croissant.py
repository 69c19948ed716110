"""An export's description in MLCommons' Croissant 1.0 format."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from datasets.exports.contents import Contents
from datasets.exports.writers import Layout
from datasets.formats.caption_kinds import exported_column
from datasets.formats.scanner import OTHER_KINDS

_TERMS = (
    "citeAs column extract field fileObject fileProperty fileSet format includes isLiveDataset jsonPath key "
    "md5 parentField path recordSet references regex repeated replace separator source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: {"@id": f"cr:{term}", "@type": "@json"} for term in ("data", "examples")},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_NUMBERS = ("image_id", "category_id", "annotator")
_LISTS = ("captions", "origins")
_MEDIA_TYPES = {
    ".json": "application/json",
    ".jsonl": "application/jsonlines",
    ".csv": "text/csv",
    ".parquet": "application/x-parquet",
}


def croissant(contents: Contents, layout: Layout, files: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Describe the `files` that the layout wrote, as the manifest lists them. Each table is a record set."""
    details = contents.details
    guidelines = [f"{heading}\n\n{text}" for heading, text in contents.guidelines() if text.strip()]
    distribution: list[dict[str, Any]] = []
    records = []
    fields = dict(layout.fields)
    if layout.has_columns:
        fields |= {exported_column(slug): exported_column(slug) for slug in contents.companions}
    for file in files:
        if media_type := _MEDIA_TYPES.get(PurePosixPath(path := file["path"]).suffix):
            place = {"contentUrl": path, "encodingFormat": media_type, "sha256": file["sha256"]}
            distribution.append({"@type": "cr:FileObject", "@id": path, "name": path, **place})
            name = str(PurePosixPath(path).with_suffix("")).replace("/", "_")
            record = _record_set(name, {"fileObject": {"@id": path}}, fields)
            records.append(_with_languages(record, contents, path))
    if not distribution:  # a text file for each image
        pattern = {"includes": "**/*.txt", "encodingFormat": "text/plain"}
        distribution.append({"@type": "cr:FileSet", "@id": "texts", "name": "texts", **pattern})
        records.append(_record_set("records", {"fileSet": {"@id": "texts"}}, layout.fields))
    described = {
        "inLanguage": contents.languages,
        "license": details.licence,
        "citeAs": details.citation,
        "creator": [{"@type": "sc:Person", "name": name} for name in details.author_names],
        "rai:dataCollection": details.collection_method,
        "rai:dataAnnotationProtocol": "\n\n".join(guidelines),
    }
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": details.name,
        "description": details.description or f"{details.name}, as {layout.title}.",
        "version": contents.release.version if contents.release else f"0.0.{contents.snapshot.number}",
        "datePublished": contents.date.isoformat(),
        **{key: value for key, value in described.items() if value},
        "distribution": distribution,
        "recordSet": records,
    }


def _with_languages(record: dict[str, Any], contents: Contents, path: str) -> dict[str, Any]:
    """Where an export has several kinds of caption, say the language of each field of captions."""
    if not contents.companions:
        return record
    in_folder = (
        other for slug, other in contents.companions.items() if path.startswith(f"{OTHER_KINDS}/{slug}/")
    )
    kinds = dict.fromkeys(["caption", "captions"], next(in_folder, contents))
    kinds |= {exported_column(slug): other for slug, other in contents.companions.items()}
    for field in record["field"]:
        if (kind := kinds.get(field["name"])) and kind.language:
            field["inLanguage"] = kind.language
    return record


def _record_set(name: str, source: dict[str, Any], fields: Mapping[str, str]) -> dict[str, Any]:
    described = []
    for field, place in fields.items():
        how = "jsonPath" if place.startswith("$") else "fileProperty" if "fileSet" in source else "column"
        described.append(
            {
                "@type": "cr:Field",
                "@id": f"{name}/{field}",
                "name": field,
                "dataType": "sc:Integer" if field in _NUMBERS else "sc:Text",
                **({"repeated": True} if field.startswith(_LISTS) else {}),
                "source": {**source, "extract": {how: place}},
            }
        )
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "field": described}
