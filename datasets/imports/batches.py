"""How far each import's batch has been captioned."""

from typing import Any

from django.db.models import Count, Q

from datasets.models import (
    Dataset,
    Image,
)

BATCHES_SHOWN = 30


def batch_progress(dataset: Dataset) -> list[dict[str, Any]]:
    """Return the latest batches, each with its numbers of images and of fully captioned ones."""
    batches = list(dataset.batches.order_by("-id")[:BATCHES_SHOWN])
    images = Image.objects.filter(batch_id__in=[batch.pk for batch in batches], excluded=False)
    finished = Count("id", filter=Q(caption_count__gte=dataset.captions_per_image))
    counts = {
        row["batch_id"]: row for row in images.values("batch_id").annotate(images=Count("id"), done=finished)
    }
    return [{"batch": batch, **counts.get(batch.pk, {"images": 0, "done": 0})} for batch in batches]
