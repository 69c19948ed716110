"""The API route that derives a dataset."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import DatasetView, OptionsBody, validate_request
from datasets.core.options import read_options
from datasets.derived.jobs import start_deriving
from datasets.derived.options import DeriveOptions
from worker.api import STARTED, started


class DeriveSerializer(OptionsBody):
    declared = DeriveOptions
    slug = serializers.SlugField(max_length=80, help_text="Of the new dataset.")


class Derived(DatasetView):
    @extend_schema(request=DeriveSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Make a dataset for another kind of caption of the same images, or bring it up to date."""
        values = validate_request(DeriveSerializer, request)
        options = read_options(DeriveOptions, values)
        return started(
            start_deriving(source=self.dataset, slug=values["slug"], options=options, user=self.user)
        )


urlpatterns = [path("datasets/<slug:slug>/derived/", Derived.as_view(), name="api-derived")]
