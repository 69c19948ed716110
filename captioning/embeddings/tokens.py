"""The features that a model reads for an image, including those that are too large for the database."""

from collections.abc import Sequence

import numpy as np
from cachetools import LRUCache

from captioning.embeddings.services import encode_pictures, image_vectors, images_in_a_batch, load_pictures
from captioning.embeddings.weights import fetch_weights
from captioning.ml.encoders.families import FAMILIES, SMOLVLM_TYPES
from captioning.ml.encoders.names import CLIP_PREFIX, TIMM_PREFIX
from moco_common.caches import bounded_cache
from worker.context import JobContext

KEPT_BYTES = 2 * 10**9  # enough for a GPU's batch, between writing and checking

_recent: LRUCache[tuple[str, str], np.ndarray] = bounded_cache(KEPT_BYTES, size_of=lambda row: row.nbytes)


def image_features(hashes: Sequence[str], encoder: str, *, job: JobContext) -> np.ndarray:
    """Do as `image_vectors` does. Tokens that take megabytes for each image are kept only in memory."""
    if not _has_large_tokens(encoder, job):
        return image_vectors(hashes, encoder, job=job)
    found = {sha256: _recent[encoder, sha256] for sha256 in hashes if (encoder, sha256) in _recent}
    missing = [sha256 for sha256 in dict.fromkeys(hashes) if sha256 not in found]
    size = images_in_a_batch()
    for start in range(0, len(missing), size):
        job.progress(start, len(missing), "Encoding images")
        batch = missing[start : start + size]
        for sha256, row in zip(batch, encode_pictures(load_pictures(batch), encoder), strict=True):
            found[sha256] = _recent[encoder, sha256] = row.copy()
    return np.array([found[sha256] for sha256 in hashes], dtype=np.float16)


def _has_large_tokens(encoder: str, job: JobContext) -> bool:
    from captioning.ml.encoders.pretrained import model_type

    if encoder.startswith((CLIP_PREFIX, TIMM_PREFIX)):
        return False
    fetch_weights(encoder, job)
    kind = model_type(encoder)
    return kind in FAMILIES and kind not in SMOLVLM_TYPES
