"""The API route that deals images out to train, val and test."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import DatasetView, OptionsBody, validate_request
from datasets.core.options import read_options
from datasets.splits.options import SplitOptions
from datasets.splits.services import split_counts, split_dataset


class SplitSerializer(OptionsBody):
    declared = SplitOptions


class SplitCountsSerializer(serializers.Serializer):
    splits = serializers.DictField(child=serializers.IntegerField())


class SplitResultSerializer(SplitCountsSerializer):
    moved = serializers.IntegerField()
    notes = serializers.ListField(child=serializers.CharField())
    activity = serializers.IntegerField(allow_null=True, help_text="Undo it to put the images back.")


class Splits(DatasetView):
    @extend_schema(responses=SplitCountsSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The number of images in each split."""
        return Response({"splits": split_counts(self.dataset)})

    @extend_schema(request=SplitSerializer, responses=SplitResultSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Split the dataset, as `moco split` does."""
        options = read_options(SplitOptions, validate_request(SplitSerializer, request))
        return Response(split_dataset(dataset=self.dataset, options=options, user=self.user)._asdict())


urlpatterns = [path("datasets/<slug:slug>/splits/", Splits.as_view(), name="api-splits")]
