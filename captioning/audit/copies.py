"""Finds re-saved, resized and mirrored copies for a split. It needs no model, and so no audit."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from django.dispatch import receiver

from captioning.embeddings.services import cached_vectors
from datasets.core.signals import finding_copies
from datasets.models import Dataset, Finding, Vector
from datasets.splits.services import Progress
from moco_common.errors import MocoError

SIGNATURE = "pixel-signature"  # its name among the cached vectors
BATCH_SIZE = 200
NEIGHBOURS = 5
MIN_COSINE = 0.9


@receiver(finding_copies)
def copies_among(
    dataset: Dataset, ids: Mapping[str, int], progress: Progress, **_: Any
) -> tuple[list[tuple[int, int]], int]:
    """Signatures propose pairs, and pixels decide, as in the audit. A reviewer's dismissal stands."""
    # OpenCV is large, so the web process loads it only when someone splits.
    from captioning.audit.image_checks import view_of
    from captioning.ml.analysis.duplicates import KEPT_VIEWS, SAME
    from captioning.ml.analysis.pixels import pixel_similarity
    from captioning.ml.analysis.similarity import closest_pairs

    signatures = _signatures(list(ids), progress)
    hashes = [sha256 for sha256 in ids if sha256 in signatures]
    unread = len(ids) - len(hashes)
    if len(hashes) < 2:
        return [], unread
    vectors = np.array([signatures[sha256] for sha256 in hashes], np.float32)
    dismissed = _dismissed_groups(dataset)
    view = lru_cache(KEPT_VIEWS)(view_of)
    pairs = []
    for rows in closest_pairs(
        vectors,
        each=NEIGHBOURS,
        floor=MIN_COSINE,
        report=lambda done: progress(done, len(hashes), "Comparing likely copies"),
    ):
        first, second = (hashes[row] for row in rows)
        is_dismissed = dismissed[first] & dismissed[second]
        if not is_dismissed and pixel_similarity(view(first), view(second)) >= SAME:
            pairs.append((ids[first], ids[second]))
    return pairs, unread


def _signatures(hashes: list[str], progress: Progress) -> dict[str, np.ndarray]:
    """Return the signature of each file that can be read, caching those that are new."""
    from captioning.audit.image_checks import view_of
    from captioning.ml.analysis.pixels import signature

    found = cached_vectors(hashes, SIGNATURE)
    missing = [sha256 for sha256 in hashes if sha256 not in found]
    for start in range(0, len(missing), BATCH_SIZE):
        rows = []
        for done, sha256 in enumerate(missing[start : start + BATCH_SIZE], start):
            progress(done, len(missing), "Looking for copies")
            try:
                found[sha256] = signature(view_of(sha256)).astype(np.float16)
            except MocoError:
                continue  # The split counts it in a note.
            rows.append(Vector(encoder=SIGNATURE, sha256=sha256, data=found[sha256].tobytes()))
        Vector.objects.bulk_create(rows, ignore_conflicts=True)
    return found


def _dismissed_groups(dataset: Dataset) -> dict[str, set[int]]:
    """Map each hash to the findings in which a reviewer said that its image is no copy."""
    findings = dataset.findings.filter(kind=Finding.Kind.NEAR_DUPLICATE, state=Finding.State.DISMISSED)
    groups = defaultdict(set)
    for finding_id, sha256 in findings.values_list("id", "images__sha256"):
        groups[sha256].add(finding_id)
    return groups
