"""The dataset card that goes with every export."""

from datasets.exporting.contents import Contents
from datasets.models import Origin, Split


def dataset_card(contents: Contents, format_title: str) -> str:
    """Return the export's README. It uses only frozen facts, so one snapshot always gives the same bytes."""
    snapshot, options = contents.snapshot, contents.options
    splits = [split for split in Split.values if split in contents.counts]
    origins = dict(Origin.choices)
    lines = ["---", "task_categories: [image-to-text]"]
    if options.format == "imagefolder":
        lines += ["configs:", "- config_name: default", "  data_files:"]
        lines += [f"  - {{split: {split}, path: '{split}/**'}}" for split in splits]
    lines += [
        "---",
        "",
        f"# {snapshot.dataset.slug}",
        "",
        f"{format_title}, exported by MOCO Studio from snapshot {snapshot.number} of "
        f"{snapshot.created_at.date().isoformat()} (`{snapshot.content_hash[:12]}`). "
        "`manifest.json` has each file's SHA-256.",
        "",
        "| Split | Images | Captions |",
        "|---|---:|---:|",
        *(f"| {s} | {contents.counts[s]['images']} | {contents.counts[s]['captions']} |" for s in splits),
        "",
        "| Origin | Captions |",
        "|---|---:|",
        *(
            f"| {origins.get(origin, origin)} | {count} |"
            for origin, count in sorted(contents.origins.items())
        ),
        "",
    ]
    facts = [
        (snapshot.dataset.synthetic, "The images are synthetic: a program drew them."),
        (options.approved_only, "Only captions that a reviewer approved are included."),
        (
            contents.images_left_out,
            f"Images left out for having no such caption: {contents.images_left_out}.",
        ),
        (snapshot.purged_images, f"Images purged since the snapshot was taken: {snapshot.purged_images}."),
        (options.with_images and options.strip_location, "Location and other metadata were removed."),
        (options.with_images and not options.strip_location, "Images are unchanged, with any GPS position."),
        (True, "Widths and heights are those of the upright image, after its EXIF orientation."),
    ]
    lines += [f"- {fact}" for applies, fact in facts if applies]
    for model, count in sorted(contents.models.items()):
        lines.append(
            f"- Captions that began as a suggestion of the model `{model.replace('`', '')}`: {count}."
        )
    return "\n".join(lines) + "\n"
