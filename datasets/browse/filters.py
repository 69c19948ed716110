"""The filters that the grid, its bulk actions and the API share."""

from typing import Any

import django_filters
from django.db.models import F, QuerySet

from datasets.models import Caption, Image, Split

COMPLETENESS = [("none", "no captions"), ("some", "partly captioned"), ("full", "fully captioned")]


class ImageFilter(django_filters.FilterSet):
    q = django_filters.CharFilter(method="with_text", label="Words in a caption")
    name = django_filters.CharFilter(lookup_expr="icontains", label="File name")
    split = django_filters.ChoiceFilter(choices=Split.choices, empty_label="any")
    captions = django_filters.ChoiceFilter(
        choices=COMPLETENESS, method="with_captions", label="Captions", empty_label="any"
    )

    def with_text(self, images: QuerySet[Image], name: str, text: str) -> QuerySet[Image]:
        matching = Caption.objects.filter(status__in=Caption.LIVE, text__icontains=text)
        return images.filter(id__in=matching.values("image_id"))

    def with_captions(self, images: QuerySet[Image], name: str, how_many: str) -> QuerySet[Image]:
        target = F("dataset__captions_per_image")
        lookups: dict[str, dict[str, Any]] = {
            "none": {"caption_count": 0},
            "some": {"caption_count__gt": 0, "caption_count__lt": target},
            "full": {"caption_count__gte": target},
        }
        return images.filter(**lookups[how_many])
