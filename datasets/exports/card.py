"""The dataset card, which is an export's README."""

import textwrap
from typing import Any

import yaml

from datasets.core.languages import language_name
from datasets.core.tables import Table, markdown_text
from datasets.exports.contents import Contents
from datasets.exports.image_files import LOADABLE_SUFFIXES
from datasets.exports.licences import hub_licence
from datasets.exports.removals import removal_lines
from datasets.exports.writers import Layout
from datasets.formats.caption_kinds import exported_column
from datasets.formats.scanner import OTHER_KINDS
from datasets.models import Release, Split
from datasets.snapshots.changes import KINDS
from moco_common.languages import main_language


def dataset_card(contents: Contents, layout: Layout) -> str:
    """Return the card. It holds nothing of the day of the export, so exporting again gives the same bytes."""
    details = contents.details
    release = contents.release
    splits = [split for split in Split.values if split in contents.counts]
    unit = "labels" if contents.options.holds_labels else "captions"
    sizes = [(split, contents.counts[split]["images"], contents.counts[split][unit]) for split in splits]
    source = f"version {release.version}" if release else f"unreleased snapshot {contents.snapshot.number}"
    lines = [
        f"---\n{_front_matter(contents, layout, splits)}---",
        "",
        f"# {markdown_text(details.name)}",
        "",
        f"This is {source} of {contents.date.isoformat()} (`{contents.snapshot.content_hash[:12]}`), "
        f"exported by MOCO Studio as {layout.title}. "
        "`manifest.json` has each file's SHA-256, and `croissant.json` describes the files.",
        "",
        Table(["Split", "Images", unit.capitalize()], sizes).markdown(),
    ]
    if contents.origins:
        origins = [(name.replace("_", " "), count) for name, count in sorted(contents.origins.items())]
        lines.append(Table(["Origin", "Captions"], origins).markdown())
    if contents.companions:
        lines.append(_kinds_table(contents, layout).markdown())
    lines += [f"- {fact}" for fact in _facts(contents)]
    if release:
        lines += _section("Release notes", release.notes) + _changes(release)
    if layout.loading:
        files = {split: layout.hub_files.format(split) for split in splits}
        lines += ["", "## Loading", "", "Run this in the export's folder.", "", "```python"]
        lines += [layout.loading.format(splits=splits, files=files), "```"]
    sections = [
        ("Description", details.description),
        ("Authors", details.authors),
        ("Licence", details.licence),
        ("Citation", details.citation),
        ("How it was collected", details.collection_method),
        *contents.guidelines(),
    ]
    for title, text in sections:
        lines += _section(title, text)
    for slug, other in contents.companions.items():
        own = [("Authors", other.details.authors), ("Licence", other.details.licence), *other.guidelines()]
        for title, text in own:
            if (title, text) not in sections:
                lines += _section(f"{markdown_text(slug)}: {title}", text)
    return "\n".join(lines) + "\n"


def _kinds_table(contents: Contents, layout: Layout) -> Table:
    places = {"captions" if layout.has_columns else "the top folder": contents}
    for slug, other in contents.companions.items():
        places[exported_column(slug) if layout.has_columns else f"{OTHER_KINDS}/{slug}"] = other
    rows = [
        (
            place,
            f"{language_name(kind.language)} ({kind.language})" if kind.language else "not stated",
            kind.details.style,
            kind.origins.total(),
            sum(kind.models.values()),
        )
        for place, kind in places.items()
    ]
    return Table(["Kind of caption", "Language", "Style", "Captions", "Begun as suggestions"], rows)


def _front_matter(contents: Contents, layout: Layout, splits: list[str]) -> str:
    """Return the YAML that the Hugging Face Hub reads."""
    facts: dict[str, Any] = {
        "pretty_name": " ".join(contents.details.name.split()),
        "task_categories": ["object-detection" if contents.options.holds_labels else "image-to-text"],
    }
    if contents.languages:
        facts["language"] = list(dict.fromkeys(map(main_language, contents.languages)))
    if licence := contents.details.licence.strip():
        facts["license"] = hub_licence(licence)
    if layout.hub_files:
        files = [{"split": split, "path": layout.hub_files.format(split)} for split in splits]
        facts["configs"] = [{"config_name": "default", "data_files": files}]
    return yaml.safe_dump(facts, sort_keys=False, allow_unicode=True)


def _section(title: str, text: str) -> list[str]:
    """The text is indented, so that it shows as it was typed."""
    return (
        ["", f"## {title}", "", textwrap.indent("\n".join(text.splitlines()), "    ")] if text.strip() else []
    )


def _changes(release: Release) -> list[str]:
    if not release.previous_version:
        return []
    lines = [f"- {kind.capitalize()}: {release.changes[kind]}" for kind in KINDS if kind in release.changes]
    lines += [f"- {setting.capitalize()}" for setting in sorted(release.changes.keys() - set(KINDS))]
    return ["", f"## Changes since version {release.previous_version}", "", *(lines or ["Nothing changed."])]


def _facts(contents: Contents) -> list[str]:
    snapshot = contents.snapshot
    options = contents.options
    captions = contents.origins.total()
    missing = "label" if options.holds_labels else "such caption"
    facts = [
        (
            contents.words,
            f"A caption has {contents.words / max(captions, 1):.1f} words on average, "
            f"and there are {len(contents.vocabulary)} different words.",
        ),
        (
            len(contents.annotators) > 1 and captions,
            f"Annotators are numbered from 1 to {len(contents.annotators) - 1}. 0 means no known author.",
        ),
        (contents.details.synthetic, "The images are synthetic: a program drew them."),
        (options.approved_only, "Only captions that a reviewer approved are included."),
        (contents.images_left_out, f"Images left out for having no {missing}: {contents.images_left_out}."),
        (
            contents.labels_left_out,
            f"Labels left out for being a crowd or having no box: {contents.labels_left_out}.",
        ),
        (options.format == "coco-instances", "A class with no box is in its image's `category_ids`."),
        (snapshot.purged_images, f"Images purged since the snapshot was taken: {snapshot.purged_images}."),
        (
            options.strip_location,
            "Positions in metadata are left out. File names and captions are as written.",
        ),
        (
            not options.strip_location,
            "Positions were kept, so the metadata may say where an image was taken.",
        ),
        *((True, markdown_text(line)) for line in removal_lines(contents.removed())),
        (
            options.format in LOADABLE_SUFFIXES,
            "An image that the loader cannot open, such as HEIC, was converted, usually to `NAME.jpg`.",
        ),
        (options.format == "yolo", "An image of more than 8 bits or 3 bands is the picture that people saw."),
        (True, "Sizes and boxes are those of the upright image, after its EXIF orientation."),
    ]
    return [fact for applies, fact in facts if applies] + [
        f"Captions that began as a suggestion of the model `{model.replace('`', '')}`: {count}."
        for model, count in sorted(contents.models.items())
    ]
