"""The features that suggestions, search by description and the caption check share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from django.conf import settings

from captioning.embeddings.services import image_vectors, text_vectors
from captioning.embeddings.weights import fetch_weights
from captioning.ml.encoders.names import CONTENT_ENCODER
from captioning.ml.encoders.vectors import in_blocks, l2_normalize
from captioning.ml.errors import ModelUnavailable
from worker.context import JobContext


@dataclass(frozen=True)
class ContentEncoders:
    image_text: str = ""  # the image-text model's name, if there is one
    missing: str = ""  # why there is none, if one is wanted

    @classmethod
    def available(cls, job: JobContext) -> "ContentEncoders":
        """Download the image-text model if need be. If it is out of reach, do without it and say so."""
        try:
            if name := settings.MOCO_IMAGE_TEXT_MODEL:
                fetch_weights(name, job)
            return cls(name)
        except ModelUnavailable as error:
            job.log(str(error))
            return cls(missing=str(error))

    @property
    def names(self) -> list[str]:
        return [name for name in (CONTENT_ENCODER, self.image_text) if name]

    def features(self, hashes: Sequence[str], job: JobContext) -> np.ndarray:
        """Return float16 features (image, width): each encoder's at the same scale, joined."""

        def scaled(block: np.ndarray) -> np.ndarray:
            return (l2_normalize(block) * block.shape[1] ** 0.5).astype(np.float16)

        return np.hstack([in_blocks(scaled, image_vectors(hashes, name, job=job)) for name in self.names])

    def joint_images(self, hashes: Sequence[str], job: JobContext) -> np.ndarray:
        """Return the images' float16 unit vectors in the image-text model's space."""
        size = self.joint_texts(["a photo"], job).shape[1]
        return image_vectors(hashes, self.image_text, job=job)[:, :size].copy()

    def joint_texts(self, texts: Sequence[str], job: JobContext) -> np.ndarray:
        """Return the texts' unit vectors in the image-text model's space."""
        return text_vectors(texts, self.image_text, job=job).astype(np.float32)
