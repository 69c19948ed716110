"""Builds an evaluation's JSON report from its captions and scores."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.conf import settings
from django.template.defaultfilters import pluralize

from captioning.captioners.base import Captioner
from captioning.metrics import JavaOptions, Scores, bootstrap_intervals, diversity, share_copied
from captioning.metrics.spice import part_scores
from captioning.models import Evaluation
from captioning.models.evaluations import FEW_IMAGES
from datasets.audit.services import near_duplicate_groups
from datasets.core.attributes import as_pairs
from datasets.labels.wording import Wording, get_wording
from datasets.models import Attribute, Dataset, Origin, Snapshot
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import FrozenImage, read_snapshot
from moco_common.text import first_few

MAX_SLICES = 50  # for one name of metadata
LONGEST_NAME = 8  # words


def summary(scores: Scores) -> dict[str, Any]:
    return {
        "scores": scores.scores,
        "intervals": bootstrap_intervals(scores),
        "unavailable": scores.unavailable,
        "spice_parts": part_scores(scores.statistics["SPICE"]) if "SPICE" in scores.statistics else {},
    }


def few_images_warning(count: int) -> list[str]:
    if count >= FEW_IMAGES:
        return []
    return [
        f"Only {count} image{pluralize(count)}. CIDEr weighs words by how rare they are among the scored "
        f"images, and is unsteady below about {FEW_IMAGES}."
    ]


def reads_labels(evaluation: Evaluation) -> bool:
    return "labels" in (evaluation.captioner, evaluation.decoding.get("starter"))


def full_report(
    evaluation: Evaluation,
    snapshot: Snapshot,
    images: Sequence[FrozenImage],
    captions: Sequence[str],
    scores: Scores,
    captioner: Captioner | None,
) -> dict[str, Any]:
    """For an outside model, what it learned from is unknown, so the snapshot's training images stand in."""
    training = {}
    training_captions: set[str] = set()
    class_names: set[str] = set()
    for image in read_snapshot(snapshot):
        class_names.update(label.name for label in image.labels)
        if image.split in LEARNING_SPLITS and image.split != evaluation.split:
            training[image.id] = image.sha256
            training_captions.update(caption.text for caption in image.captions)
    learned = set(captioner.learned_hashes) if captioner else set()
    fresh = [place for place, image in enumerate(images) if image.sha256 not in learned]
    reader = ClassReader(get_wording(evaluation.dataset), class_names)
    right = list(map(reader.is_right, images, captions)) if reader.fits(images) else None
    return {
        **summary(scores),
        "images": len(images),
        "learned_images": len(images) - len(fresh),
        "scores_without_learned": scores.subset(fresh).scores if 0 < len(fresh) < len(images) else None,
        "diversity": diversity(captions),
        "copied": share_copied(captions, captioner.learned_captions if captioner else training_captions),
        "class_accuracy": sum(right) / len(right) if right else None,
        "by_label": _slices([{label.name for label in image.labels} for image in images], scores, right),
        "by_metadata": _slices(_metadata_slices(images), scores, right),
        "warnings": _warnings(evaluation, images, training, len(images) - len(fresh)),
    }


def _metadata_slices(images: Sequence[FrozenImage]) -> list[set[str]]:
    """Return each image's "name=value" texts, except for names with too many values to compare."""
    pairs = [as_pairs(image.metadata.get("fields", {})) for image in images]
    sizes = Counter(name for name, _ in {pair for own in pairs for pair in own})
    kept = {name for name, size in sizes.items() if size <= MAX_SLICES} - {Attribute.CLIP_SECONDS}
    return [{f"{name}={value}" for name, value in own if name in kept} for own in pairs]


def _slices(names: Sequence[set[str]], scores: Scores, right: list[bool] | None) -> list[dict[str, Any]]:
    """Return the scores of the images that have each name, worst first."""
    places = defaultdict(list)
    for place, own in enumerate(names):
        for name in own:
            places[name].append(place)
    rows = [
        {
            "label": name,
            "images": len(found),
            "scores": scores.subset(found).scores,
            "class_accuracy": sum(right[place] for place in found) / len(found) if right else None,
        }
        for name, found in sorted(places.items())
    ]
    return sorted(rows, key=lambda row: row["scores"]["CIDEr"])


def _warnings(
    evaluation: Evaluation, images: Sequence[FrozenImage], training: Mapping[int, str], learned: int
) -> list[str]:
    warnings = few_images_warning(len(images))
    if reads_labels(evaluation):
        warnings.append("These captions are made from the images' true labels, not from their pixels.")
    elif evaluation.oracle:
        warnings.append("This model is an oracle: it read a reference caption of each image.")
    if learned:
        warnings.append(f"It learned from {learned:,} of these {len(images):,} images, which flatters it.")
    warnings += leak_warnings(evaluation.dataset, images, training)
    sources = [caption.suggestion_model for image in images for caption in image.captions]
    # `auto` passes on what other captioners write, under their names.
    own = sum(bool(source) and evaluation.captioner in (source, "auto") for source in sources)
    if own:
        warnings.append(
            f"{own:,} of the {len(sources):,} references began as its suggestions, which flatters it."
        )
    return warnings


def leak_warnings(dataset: Dataset, images: Sequence[FrozenImage], training: Mapping[int, str]) -> list[str]:
    """`training` has each training image's hash by its id. Near copies are those that the audit found."""
    hashes = set(training.values())
    groups = near_duplicate_groups(dataset)
    leaking = {pk for group in groups if not training.keys().isdisjoint(group) for pk in group}
    twins = {
        "an identical": [image.name for image in images if image.sha256 in hashes],
        "a near-identical": [
            image.name for image in images if image.id in leaking and image.sha256 not in hashes
        ],
    }
    return [
        f"Images with {kind} copy among the training images: {len(names):,} ({first_few(names, 5)})."
        for kind, names in twins.items()
        if names
    ]


def java_options(dataset: Dataset | None = None) -> JavaOptions:
    return JavaOptions(
        settings.MOCO_JAVA,
        settings.MOCO_SPICE_JAVA,
        settings.MOCO_SPICE_JARS,
        settings.MOCO_SCORER_TIME_LIMIT,
        is_english=dataset is None or dataset.is_english,
    )


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


class ClassReader:
    """Tells whether a caption names the right classes. N-gram scores mostly reward a shared template."""

    def __init__(self, wording: Wording, class_names: Iterable[str]) -> None:
        self.wording = wording
        # Joined, so that "F-16", "f 16" and "F16" are one spelling.
        self.classes = {
            "".join(_words(spelling)): name.name
            for class_name in class_names
            if (name := wording.name_of(class_name))
            for spelling in (class_name, name.name, name.plural)
        }

    def labelled(self, image: FrozenImage) -> set[str]:
        return {self.wording.name_of(label.name).name for label in image.labels}

    def named(self, caption: str) -> set[str]:
        """The longest name wins, so that "hot dog" names no dog."""
        words = _words(caption)
        found = set()
        place = 0
        while place < len(words):
            ends = range(min(len(words), place + LONGEST_NAME), place, -1)
            end = next((end for end in ends if "".join(words[place:end]) in self.classes), None)
            if end:
                found.add(self.classes["".join(words[place:end])])
            place = end or place + 1
        return found

    def fits(self, images: Sequence[FrozenImage]) -> bool:
        """Whether most references are template captions, or read as if they were."""
        captions = [(image, caption) for image in images for caption in image.captions]
        templated = sum(
            caption.origin == Origin.TEMPLATE
            or (
                bool(image.labels)
                and caption.text == self.wording.caption(label.name for label in image.labels)
            )
            for image, caption in captions
        )
        return templated > len(captions) / 2

    def is_right(self, image: FrozenImage, caption: str) -> bool:
        """It names every class of the image, and no other."""
        return self.named(caption) == self.labelled(image)
