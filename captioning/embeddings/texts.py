"""Sentence vectors, cached beside the image vectors by the hash of their text."""

import hashlib
from collections.abc import Sequence

import numpy as np
from django.conf import settings

from captioning.embeddings.images import cached_vectors, store_vectors
from captioning.ml.methods.prefix.config import PrefixConfig
from worker.context import JobContext

TEXT_ENCODER = PrefixConfig.text_encoder
_BATCH = 1024


def encode_texts(texts: Sequence[str]) -> np.ndarray:
    """Unit rows, not cached: for what a person has just typed."""
    from captioning.ml.devices import pick_device
    from captioning.ml.encoders.loading import text_encoder

    return text_encoder(TEXT_ENCODER, pick_device(settings.MOCO_DEVICE)).encode_texts(texts)


def text_vectors(texts: Sequence[str], job: JobContext) -> np.ndarray:
    """A float16 row for each text. Those not yet cached are computed and stored."""
    keys = {text: hashlib.sha256(text.encode(errors="replace")).hexdigest() for text in texts}
    found = cached_vectors(list(keys.values()), TEXT_ENCODER)
    missing = [text for text, key in keys.items() if key not in found]
    for start in range(0, len(missing), _BATCH):
        job.progress(start, len(missing), "Encoding captions")
        batch = missing[start : start + _BATCH]
        encoded = {
            keys[text]: row for text, row in zip(batch, encode_texts(batch).astype(np.float16), strict=True)
        }
        store_vectors(encoded, TEXT_ENCODER, job)
        found |= encoded
    return np.array([found[keys[text]] for text in texts], dtype=np.float16)
