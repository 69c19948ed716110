"""The steps from an empty dataset to an export. The audit and the evaluation add their own."""

from django.template.defaultfilters import pluralize

from datasets.core.navigation import Todo, link, step
from datasets.core.progress import Progress, total_progress
from datasets.exports.jobs import EXPORT
from datasets.models import Dataset, Role, Split
from worker.models import Job


@step(order=0)
def import_images(dataset: Dataset, splits: list[Progress]) -> Todo | None:
    return (
        None if splits else Todo("Add images, with or without captions.", "Import", link("import", dataset))
    )


@step(order=10)
def prepare_team(dataset: Dataset, splits: list[Progress]) -> Todo | None:
    """Once someone has written a caption, the team is taken to be as its admin wants it."""
    if not total_progress(splits).left or dataset.work_days.exists():
        return None
    if not dataset.members.exists():
        text = "Choose who captions this dataset, or start on it yourself."
        return Todo(text, "Choose members", link("dataset-settings", dataset))
    if not dataset.guidelines.strip():
        text = "Tell the team what a good caption says."
        return Todo(text, "Write guidelines", link("dataset-settings", dataset, "#id_guidelines"))
    return None


@step(order=20, min_role=Role.ANNOTATOR)
def write_captions(dataset: Dataset, splits: list[Progress]) -> Todo | None:
    left = total_progress(splits).left
    text = f"{left:,} caption{pluralize(left, ' is,s are')} still to write."
    return Todo(text, "Caption", link("editor", dataset)) if left else None


@step(order=40)
def split_images(dataset: Dataset, splits: list[Progress]) -> Todo | None:
    if any(split.name == Split.TEST for split in splits):
        return None
    return Todo("Set images aside to test models on.", "Split", link("splits", dataset))


@step(order=60)
def export(dataset: Dataset, splits: list[Progress]) -> Todo | None:
    exports = EXPORT.of(dataset).filter(status=Job.Status.DONE)
    return (
        None
        if exports.exists()
        else Todo("The dataset is ready to share.", "Export", link("export", dataset))
    )
