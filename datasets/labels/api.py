"""The API routes that edit labels and turn them into captions."""

import json
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import Body, DatasetView, ImageView, validate_request
from datasets.core.captions import one_line
from datasets.core.serializers import ImageLabelSerializer, ImageSerializer, image_payload
from datasets.edits.image_lists import read_labels
from datasets.labels.jobs import start_conversion
from datasets.labels.selectors import class_rows
from datasets.labels.services import edit_labels
from datasets.labels.wording import ClassName, get_wording, save_wording
from datasets.models import Role
from worker.api import STARTED, started


class LabelsSerializer(Body):
    labels = ImageLabelSerializer(many=True)
    previous = ImageLabelSerializer(
        many=True,
        required=False,
        help_text="The labels that you saw. If they have changed, nothing is saved.",
    )


class ClassNameSerializer(Body):
    article = serializers.CharField(allow_blank=True, default="")
    name = serializers.CharField(allow_blank=True, help_text="Empty goes back to the default.")
    plural = serializers.CharField(allow_blank=True, default="")


class WordingSerializer(Body):
    template = serializers.CharField(required=False)
    counting = serializers.BooleanField(required=False)
    names = serializers.DictField(child=ClassNameSerializer(), required=False, help_text="By class.")


class ConversionSerializer(Body):
    as_suggestions = serializers.BooleanField(default=False)
    dry_run = serializers.BooleanField(default=False)


def _as_rows(labels: list[dict[str, Any]]) -> str:
    rows = []
    for label in labels:
        row = [label["name"], *(label["box"] or [None] * 4)]
        rows.append([*row, True] if label.get("is_crowd") else row)
    return json.dumps(rows)


class ImageLabels(ImageView):
    role = Role.REVIEWER

    @extend_schema(request=LabelsSerializer, responses=ImageSerializer)
    def put(self, request: Request, image_id: int) -> Response:
        """Replace an image's labels. It can be undone like a bulk change."""
        values = validate_request(LabelsSerializer, request)
        shown = (
            _as_rows(values["previous"])
            if "previous" in values
            else json.dumps(read_labels([image_id])[image_id])
        )
        edit_labels(image=self.row, user=self.user, shown=shown, wanted=_as_rows(values["labels"]))
        return Response(image_payload(self.row, self.user))


class LabelWording(DatasetView):
    @extend_schema(responses=WordingSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """How the dataset's labels become captions."""
        wording = get_wording(self.dataset)
        names = {row["spellings"][0]: row["words"]._asdict() for row in class_rows(self.dataset, wording)}
        return Response({"template": wording.template, "counting": wording.counting, "names": names})

    @extend_schema(request=WordingSerializer, responses=WordingSerializer)
    def put(self, request: Request, slug: str) -> Response:
        """Change what you send of the wording. Captions change at the next conversion."""
        values = validate_request(WordingSerializer, request)
        old = get_wording(self.dataset)
        names = {
            name: ClassName._make(one_line(words[field]) for field in ClassName._fields)
            for name, words in values.get("names", {}).items()
        }
        wording = old.with_changes(
            values.get("template", old.template), values.get("counting", old.counting), names
        )
        save_wording(dataset=self.dataset, wording=wording)
        return self.get(request, slug)


class Conversions(DatasetView):
    @extend_schema(request=ConversionSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Give each labelled image a caption, or a suggestion, from the template."""
        values = validate_request(ConversionSerializer, request)
        return started(start_conversion(dataset=self.dataset, user=self.user, **values))


urlpatterns = [
    path("images/<int:image_id>/labels/", ImageLabels.as_view(), name="api-image-labels"),
    path("datasets/<slug:slug>/labels/wording/", LabelWording.as_view(), name="api-wording"),
    path("datasets/<slug:slug>/labels/conversions/", Conversions.as_view(), name="api-conversions"),
]
