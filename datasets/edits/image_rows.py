"""Deleting images' rows, with everything that was made from their captions."""

import hashlib
from collections.abc import Collection

from datasets.core import slots
from datasets.core.copies import with_copies
from datasets.core.signals import images_deleting, texts_about_images
from datasets.models import (
    Caption,
    Image,
    Revision,
    Suggestion,
    Vector,
)


def delete_image_rows(image_ids: Collection[int]) -> None:
    """Delete images and their copies, with the cached vectors of their texts. Call it in a transaction."""
    image_ids = with_copies(image_ids)
    images = Image.objects.filter(pk__in=image_ids)
    slots.lock(images)
    texts = [
        *Caption.objects.filter(image__in=image_ids).values_list("text", flat=True),
        *Revision.objects.filter(caption__image__in=image_ids).values_list("text", flat=True),
        *Suggestion.objects.filter(image__in=image_ids).values_list("text", flat=True),
        *(text for _, own in texts_about_images.send(Image, image_ids=image_ids) for text in own or ()),
    ]
    texts += [" ".join(text.split()) for text in texts]  # as prompts are drawn from them
    keys = sorted({hashlib.sha256(text.encode()).hexdigest() for text in texts})
    for first in range(0, len(keys), 10_000):
        Vector.objects.filter(sha256__in=keys[first : first + 10_000]).delete()
    Suggestion.objects.filter(
        source_caption__in=Caption.objects.filter(image__in=image_ids).values("id")
    ).delete()
    images_deleting.send(Image, images=images)
    images.delete()
