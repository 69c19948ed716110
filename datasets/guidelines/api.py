"""The API routes for the guidelines and their examples. The text is one of the dataset's settings."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import NO_CONTENT, Body, DatasetView, ImageView, RowView, validate_request
from datasets.guidelines import services
from datasets.guidelines.selectors import guidelines_for
from datasets.models import GuidelineExample, Role


class ExampleSerializer(serializers.ModelSerializer):
    class Meta:
        model = GuidelineExample
        fields = ["id", "image", "good", "bad", "reason"]


class NewExampleSerializer(Body):
    good = serializers.CharField(required=False, allow_blank=True)
    bad = serializers.CharField(required=False, allow_blank=True)
    reason = serializers.CharField(required=False, allow_blank=True)


class GuidelinesSerializer(serializers.Serializer):
    text = serializers.CharField(help_text="Markdown.")
    examples = ExampleSerializer(many=True)
    version = serializers.CharField()
    is_unread = serializers.BooleanField()
    changes = serializers.ListField(
        child=serializers.ListField(child=serializers.CharField()),
        help_text="The old and the new text of each passage that changed since you read them.",
    )


class ReadingSerializer(Body):
    version = serializers.CharField(help_text="The one that you read. If it is old, the answer is 409.")


class GuidelinesView(DatasetView):
    role = Role.ANNOTATOR

    @extend_schema(responses=GuidelinesSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The guidelines, and what in them is new to you."""
        return Response(GuidelinesSerializer(guidelines_for(self.dataset, self.user)).data)


class Reading(DatasetView):
    role = Role.ANNOTATOR

    @extend_schema(request=ReadingSerializer, responses=NO_CONTENT)
    def post(self, request: Request, slug: str) -> Response:
        """Record that you have read the guidelines."""
        version = validate_request(ReadingSerializer, request)["version"]
        services.mark_read(dataset=self.dataset, user=self.user, version=version)
        return Response(status=204)


class Examples(ImageView):
    @extend_schema(request=NewExampleSerializer, responses={201: ExampleSerializer})
    def post(self, request: Request, image_id: int) -> Response:
        """Show the image in the guidelines, with a good caption, a bad one, or both."""
        example = services.add_example(image=self.row, **validate_request(NewExampleSerializer, request))
        return Response(ExampleSerializer(example).data, status=201)


class Example(RowView[GuidelineExample]):
    rows = GuidelineExample.objects.select_related("dataset")

    @extend_schema(responses=NO_CONTENT)
    def delete(self, request: Request, example_id: int) -> Response:
        """Take an example out of the guidelines."""
        services.remove_example(dataset=self.row.dataset, example_id=example_id)
        return Response(status=204)


urlpatterns = [
    path("datasets/<slug:slug>/guidelines/", GuidelinesView.as_view(), name="api-guidelines"),
    path("datasets/<slug:slug>/guidelines/read/", Reading.as_view(), name="api-guidelines-read"),
    path("images/<int:image_id>/examples/", Examples.as_view(), name="api-examples"),
    path("examples/<int:example_id>/", Example.as_view(), name="api-example"),
]
