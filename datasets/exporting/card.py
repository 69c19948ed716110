"""The dataset card, which is an export's README."""

import re
import string
import textwrap

from datasets.core.tables import Table, markdown_text
from datasets.exporting.contents import Contents
from datasets.exporting.image_files import LOADABLE_SUFFIXES
from datasets.exporting.removals import removal_lines
from datasets.exporting.writers import Layout
from datasets.models import Origin, Split


def dataset_card(contents: Contents, layout: Layout) -> str:
    """Return the card. It holds no date but the snapshot's, so that exporting again gives the same bytes."""
    snapshot, options, dataset = contents.snapshot, contents.options, contents.snapshot.dataset
    splits = [split for split in Split.values if split in contents.counts]
    unit = "labels" if options.holds_labels else "captions"
    sizes = [(split, contents.counts[split]["images"], contents.counts[split][unit]) for split in splits]
    lines = ["---", f"task_categories: [{'object-detection' if options.holds_labels else 'image-to-text'}]"]
    if re.fullmatch(r"[A-Za-z][\w.-]*", dataset.licence, re.ASCII):
        lines.append(f"license: {dataset.licence.lower()}")
    if layout.hub_files:
        lines += ["configs:", "- config_name: default", "  data_files:"]
        lines += [f"  - {{split: {split}, path: '{layout.hub_files.format(split)}'}}" for split in splits]
    lines += [
        "---",
        "",
        f"# {dataset.slug}",
        "",
        f"{layout.title}, exported by MOCO Studio from snapshot {snapshot.number} of "
        f"{snapshot.created_at.date().isoformat()} (`{snapshot.content_hash[:12]}`). "
        "`manifest.json` has each file's SHA-256, and `croissant.json` describes the files.",
        "",
        Table(["Split", "Images", unit.capitalize()], sizes).markdown(),
    ]
    if contents.origins:
        names = dict(Origin.choices)
        origins = [(names.get(name, name), count) for name, count in sorted(contents.origins.items())]
        lines.append(Table(["Origin", "Captions"], origins).markdown())
    lines += [f"- {fact}" for fact in _facts(contents)]
    if layout.loading:
        files = {split: layout.hub_files.format(split) for split in splits}
        lines += ["", "## Loading", "", "Run this in the export's folder.", "", "```python"]
        lines += [layout.loading.format(splits=splits, files=files), "```"]
    sections = {
        "Description": dataset.description,
        "Authors": dataset.authors,
        "Licence": dataset.licence,
        "Citation": dataset.citation,
        "How it was collected": dataset.collection_method,
        "Guidelines for annotators": dataset.guidelines,
    }
    for title, text in sections.items():
        if text.strip():  # Indented, so that it shows as it was typed.
            lines += ["", f"## {title}", "", textwrap.indent("\n".join(text.splitlines()), "    ")]
    return "\n".join(lines) + "\n"


def _facts(contents: Contents) -> list[str]:
    snapshot, options, captions = contents.snapshot, contents.options, contents.origins.total()
    vocabulary = {word.strip(string.punctuation) for word in contents.vocabulary} - {""}
    missing = "label" if options.holds_labels else "such caption"
    facts = [
        (
            contents.words,
            f"A caption has {contents.words / max(captions, 1):.1f} words on average, "
            f"and there are {len(vocabulary)} different words.",
        ),
        (
            len(contents.annotators) > 1 and captions,
            f"Annotators are numbered from 1 to {len(contents.annotators) - 1}. 0 means no known author.",
        ),
        (snapshot.dataset.synthetic, "The images are synthetic: a program drew them."),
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
