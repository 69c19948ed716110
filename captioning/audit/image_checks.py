"""The audit's checks on pictures. Only workers import this: OpenCV is large."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from captioning.ml.analysis.duplicates import find_copies
from captioning.ml.analysis.pixels import ImageQuality, View, measure_quality, signature
from datasets.audit.services import FindingDraft, Kind, is_leak
from datasets.core.storage import read_rendition
from datasets.splits.allocation import join_groups
from moco_common.images import load_image
from worker.context import JobContext

BLANK_CONTRAST = 3
DARK_BRIGHTNESS = 40
BLURRED_SHARPNESS = 1.35
TINY_SIDE = 64


class AuditedImage(NamedTuple):
    id: int
    sha256: str
    split: str
    width: int
    height: int


def view_of(sha256: str) -> View:
    return View.of(load_image(read_rendition(sha256, "thumb")))


def inspect_images(
    hashes: Sequence[str], features: np.ndarray, job: JobContext
) -> tuple[dict[str, ImageQuality], dict[tuple[str, str], float]]:
    """Return each file's quality measures, and the pairs of files that show the same view."""
    qualities = {}
    signatures = []
    for done, sha256 in enumerate(hashes):
        job.progress(done, len(hashes), "Looking at images")
        view = view_of(sha256)
        qualities[sha256] = measure_quality(view)
        signatures.append(signature(view))
    copies = find_copies(features, np.array(signatures), lambda row: view_of(hashes[row]), job.progress)
    return qualities, {(hashes[first], hashes[second]): score for (first, second), score in copies.items()}


def low_quality_images(
    images: Sequence[AuditedImage], qualities: Mapping[str, ImageQuality]
) -> Iterator[FindingDraft]:
    """Yield each tiny, blank, dark or blurred image, with only the worst of its faults."""
    for image in images:
        quality = qualities[image.sha256]
        side = min(image.width, image.height)
        if side < TINY_SIDE:
            message = f"The image is only {image.width:,} × {image.height:,} pixels."
            yield FindingDraft(Kind.TINY, [image.id], 1 - side / TINY_SIDE, message)
        elif quality.contrast < BLANK_CONTRAST:
            message = f"The image is nearly one tone: its grey levels vary by {quality.contrast:.1f} of 255."
            yield FindingDraft(Kind.BLANK, [image.id], 1 - quality.contrast / BLANK_CONTRAST, message)
        elif quality.brightness < DARK_BRIGHTNESS:
            message = f"95% of the image is no brighter than {quality.brightness:.0f} of 255."
            yield FindingDraft(Kind.DARK, [image.id], 1 - quality.brightness / DARK_BRIGHTNESS, message)
        elif quality.sharpness < BLURRED_SHARPNESS:
            message = f"It has no crisp edge: sharpness is {quality.sharpness:.2f}, where about 2 is usual."
            yield FindingDraft(Kind.BLURRED, [image.id], BLURRED_SHARPNESS - quality.sharpness, message)


def duplicates(
    images: Sequence[AuditedImage], copies: Mapping[tuple[str, str], float]
) -> Iterator[FindingDraft]:
    ids_of = defaultdict(list)
    for image in images:
        ids_of[image.sha256].append(image.id)
    for ids in ids_of.values():
        if len(ids) > 1:
            yield FindingDraft(
                Kind.DUPLICATE, ids, len(ids), f"{len(ids)} images are the same file, byte for byte."
            )

    hash_of = {ids[0]: sha256 for sha256, ids in ids_of.items()}
    links = {(ids_of[first][0], ids_of[second][0]): score for (first, second), score in copies.items()}
    best = {pk: score for pair, score in sorted(links.items(), key=lambda link: link[1]) for pk in pair}
    matches = defaultdict(list)
    for first, second in copies:
        matches[ids_of[first][0]].append([first, second])
    for group in join_groups(sorted(best), links):
        ids = [pk for first in group for pk in ids_of[hash_of[first]]]
        score = max(best[pk] for pk in group)
        message = f"{len(ids)} images overlap. Laid over each other, the closest two agree {score:.0%}."
        details = {"links": [pair for pk in group for pair in matches[pk]]}
        yield FindingDraft(Kind.NEAR_DUPLICATE, ids, score, message, details=details)


def leaks(images: Sequence[AuditedImage], alike: Sequence[FindingDraft]) -> Iterator[FindingDraft]:
    split_of = {image.id: image.split for image in images}
    # Identical files rank above the closest copies.
    ranked = sorted(alike, key=lambda found: (found.kind == Kind.DUPLICATE, found.score))
    scores = {
        pk: 1.0 if found.kind == Kind.DUPLICATE else found.score
        for found in ranked
        if is_leak(split_of[pk] for pk in found.image_ids)
        for pk in found.image_ids
    }
    for group in join_groups(list(split_of), (found.image_ids for found in alike)):
        if is_leak(splits := sorted({split_of[pk] for pk in group})):
            message = f"{len(group)} images of one view are spread over {' and '.join(splits)}."
            yield FindingDraft(
                Kind.SPLIT_LEAK, group, max(scores[pk] for pk in group if pk in scores), message
            )


def divided_clips(images: Sequence[AuditedImage], clips: Mapping[str, list[int]]) -> Iterator[FindingDraft]:
    """Yield each clip whose frames lie in splits that must stay apart."""
    split_of = {image.id: image.split for image in images}
    for clip, frames in clips.items():
        ids = [pk for pk in frames if pk in split_of]
        if is_leak(splits := sorted({split_of[pk] for pk in ids})):
            message = f"The {len(ids):,} frames of {clip} are spread over {' and '.join(splits)}."
            yield FindingDraft(Kind.SPLIT_LEAK, ids, 1.0, message, details={"clip": clip})
