"""A choice of images, as the API takes it."""

from typing import Any

from rest_framework import serializers

from datasets.core.api import Body, IdField
from datasets.filtering.filters import ImageFilter


class FiltersField(serializers.DictField):
    """The grid's filters, by name. An unknown or empty one is refused, since it would match every image."""

    child = serializers.CharField()

    def to_internal_value(self, data: Any) -> dict[str, str]:
        filters = super().to_internal_value(data)
        if unknown := filters.keys() - ImageFilter.base_filters.keys():
            known = ", ".join(ImageFilter.base_filters)
            raise serializers.ValidationError(f"There is no filter {min(unknown)!r}. Choose from {known}.")
        return filters


class ImageChoiceSerializer(Body):
    images = serializers.ListField(child=IdField(), required=False, help_text="Their ids.")
    filters = FiltersField(required=False, help_text="In place of `images`. `{}` takes every image.")
