"""The API route for a dataset's statistics."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import DatasetView
from datasets.models import Role
from datasets.statistics.selectors import Statistics

WORDS_LISTED = 200
LABELS_LISTED = 200


class StatisticsSerializer(serializers.Serializer):
    every = serializers.IntegerField(help_text="Words are counted in one of this many captions.")
    splits = serializers.ListField(child=serializers.DictField())
    agreement = serializers.ListField(child=serializers.DictField())
    words = serializers.DictField(
        child=serializers.IntegerField(), help_text="The commonest, with their uses."
    )
    labels = serializers.DictField(
        child=serializers.IntegerField(), help_text="The commonest, with their images."
    )
    caption_counts = serializers.DictField(
        child=serializers.IntegerField(), help_text="Images by their number of captions."
    )
    lengths = serializers.DictField(
        child=serializers.DictField(), help_text="For each split, captions by their length in words."
    )
    sizes = serializers.ListField(child=serializers.ListField(), help_text="Width, height and images.")


class DatasetStatistics(DatasetView):
    role = Role.REVIEWER

    @extend_schema(responses=StatisticsSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The numbers of the Statistics page."""
        figures = Statistics(self.dataset)
        return Response(
            {
                "every": figures.every,
                "splits": [row._asdict() for row in figures.splits()],
                "agreement": [row._asdict() for row in figures.agreement()],
                "words": dict(figures.commonest_words(WORDS_LISTED)),
                "labels": dict(figures.labels(LABELS_LISTED)),
                "caption_counts": dict(figures.caption_counts()),
                "lengths": {split: text.lengths for split, text in figures.texts.items()},
                "sizes": figures.sizes(None),
            }
        )


urlpatterns = [
    path("datasets/<slug:slug>/statistics/", DatasetStatistics.as_view(), name="api-statistics"),
]
