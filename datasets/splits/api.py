"""The API route that deals images out to train, val and test."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import Body, DatasetView, FiniteFloatField, validate_request
from datasets.splits.services import SPLITS, split_counts, split_dataset
from moco_common.errors import MocoError


class SplitSerializer(Body):
    ratios = serializers.ListField(
        child=FiniteFloatField(min_value=0),
        min_length=3,
        max_length=3,
        required=False,
        help_text="For train, val and test.",
    )
    counts = serializers.ListField(
        child=serializers.IntegerField(min_value=0),
        min_length=3,
        max_length=3,
        required=False,
        help_text="In place of `ratios`. The other images become unassigned.",
    )
    seed = serializers.IntegerField(default=0)
    keep_folders = serializers.BooleanField(default=False)
    group_by = serializers.CharField(default="", allow_blank=True)
    mix_clips = serializers.BooleanField(default=False)
    only_unassigned = serializers.BooleanField(default=False)


class SplitCountsSerializer(serializers.Serializer):
    splits = serializers.DictField(child=serializers.IntegerField())


class SplitResultSerializer(SplitCountsSerializer):
    moved = serializers.IntegerField()
    notes = serializers.ListField(child=serializers.CharField())


class Splits(DatasetView):
    @extend_schema(responses=SplitCountsSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The number of images in each split."""
        return Response({"splits": split_counts(self.dataset)})

    @extend_schema(request=SplitSerializer, responses=SplitResultSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Split the dataset, as `moco split` does."""
        values = validate_request(SplitSerializer, request)
        if ("ratios" in values) == ("counts" in values):
            raise MocoError("Give either ratios or counts.")
        unit = "ratios" if "ratios" in values else "counts"
        values[unit] = dict(zip(SPLITS, values[unit], strict=True))
        return Response(split_dataset(dataset=self.dataset, **values)._asdict())


urlpatterns = [path("datasets/<slug:slug>/splits/", Splits.as_view(), name="api-splits")]
