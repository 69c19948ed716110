"""Stores what `auto` predicted, for the editor to read."""

from collections.abc import Mapping

from captioning.captioners.auto import Prediction
from datasets.core.captions import dedupe_key
from datasets.core.selectors import existing_image_ids
from datasets.core.suggestions import refresh_suggestions
from datasets.models import Caption, Neighbourhood


def save_predictions(by_image: Mapping[int, Prediction], version: str) -> None:
    """Replace the images' automatic suggestions and what completion draws on. Call it in a transaction."""
    still_here = sorted(existing_image_ids(by_image))
    returned = Caption.objects.filter(image__in=still_here, status=Caption.Status.RETURNED)
    rejected = {(pk, dedupe_key(text)) for pk, text in returned.values_list("image", "text")}
    refresh_suggestions(
        by_image={
            pk: [
                suggestion
                for suggestion in by_image[pk].suggestions
                if (pk, dedupe_key(suggestion.text)) not in rejected
            ]
            for pk in still_here
        }
    )
    Neighbourhood.objects.filter(image__in=still_here).delete()
    Neighbourhood.objects.bulk_create(
        Neighbourhood(
            image_id=pk, weights=by_image[pk].neighbours, samples=by_image[pk].samples, knowledge=version
        )
        for pk in still_here
    )
