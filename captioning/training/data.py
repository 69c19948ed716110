"""Turns a snapshot's images into the training and validation data that models take."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from captioning.embeddings.services import load_picture
from captioning.embeddings.tokens import image_features
from captioning.ml.data import Examples
from datasets.models import Image, Snapshot, Split
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import FrozenImage, frozen_images, read_snapshot
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.db.id_lists import id_list

MIN_IMAGES = 5
MAX_VALIDATION_IMAGES = 500

CaptionsByHash = dict[str, list[str]]


def frozen(ids: Collection[int]) -> list[FrozenImage]:
    """Return images as they are now, in the form that captioners take."""
    return list(frozen_images(Image.objects.filter(pk__in=id_list(ids))))


def captions_by_hash(images: Iterable[FrozenImage]) -> CaptionsByHash:
    """Group captions by image hash, so identical files count as one. Uncaptioned images are left out."""
    found: CaptionsByHash = {}
    for image in images:
        for caption in image.captions:
            found.setdefault(image.sha256, []).append(caption.text)
    return found


def as_examples(captions: CaptionsByHash, job: JobContext, encoder: str) -> Examples:
    return _examples(list(captions), list(captions.values()), job, encoder)


def images_to_caption(
    images: Sequence[FrozenImage], job: JobContext, encoder: str, *, oracle: bool = False
) -> Examples:
    """Encode images for captioning. Only an oracle is handed their own captions."""
    hashes = [image.sha256 for image in images]
    captions = [[caption.text for caption in image.captions] if oracle else [] for image in images]
    return _examples(hashes, captions, job, encoder)


def _examples(hashes: list[str], captions: list[list[str]], job: JobContext, encoder: str) -> Examples:
    pictures = [partial(load_picture, sha256) for sha256 in hashes]
    return Examples(hashes, image_features(hashes, encoder, job=job), captions, pictures)


def labels_outside_test(snapshot: Snapshot) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for image in read_snapshot(snapshot, [*LEARNING_SPLITS, Split.VAL]):
        found.setdefault(image.sha256, []).extend({label.name for label in image.labels})
    return found


def require_enough_images(count: int) -> None:
    if count < MIN_IMAGES:
        raise MocoError(
            f"Training needs at least {MIN_IMAGES} different captioned images in `train` or `unassigned`, "
            f"and there are {count}. Caption or import some more."
        )


def training_and_validation(
    snapshot: Snapshot, max_training: int | None = None, max_validation: int | None = None
) -> tuple[CaptionsByHash, CaptionsByHash]:
    """Validation is the `val` split, or else a tenth of the training images. No seed changes the choice."""
    training = captions_by_hash(read_snapshot(snapshot, LEARNING_SPLITS))
    require_enough_images(len(training))
    marked = captions_by_hash(read_snapshot(snapshot, [Split.VAL]))
    if unseen := sorted(marked.keys() - training.keys()):
        validation = {sha256: marked[sha256] for sha256 in unseen[:MAX_VALIDATION_IMAGES]}
    else:
        carved = sorted(training)[: min(max(len(training) // 10, 2), MAX_VALIDATION_IMAGES)]
        validation = {sha256: training.pop(sha256) for sha256 in carved}
    if max_training:  # The order of hashes is as good as random.
        training = {sha256: training[sha256] for sha256 in sorted(training)[:max_training]}
    return training, dict(list(validation.items())[:max_validation])
