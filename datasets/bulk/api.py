"""The API routes for bulk changes and assignments."""

from itertools import islice
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.bulk.actions import PREVIEW_IMAGES, action_title, plan
from datasets.bulk.forms import BULK_FORMS
from datasets.bulk.jobs import MAX_IMAGES_AT_ONCE, run_bulk_action
from datasets.claims.services.assignments import assign_images
from datasets.core.api import DatasetView, OneOrMany, validate_request
from datasets.core.selectors import team_members
from datasets.edits.serializers import ActivitySerializer, activity_answer
from datasets.filtering.filters import filtered_ids
from datasets.filtering.serializers import ImageChoiceSerializer
from datasets.models import Activity, Dataset, Role
from moco_common.errors import MocoError
from worker.api import STARTED
from worker.db.id_lists import fetch_ids, id_list


class BulkSerializer(ImageChoiceSerializer):
    action = serializers.ChoiceField(list(BULK_FORMS))
    options = serializers.DictField(
        child=serializers.JSONField(),
        default=dict,
        help_text=" ".join(
            f"`{name}` takes {', '.join(form.base_fields)}."
            for name, form in BULK_FORMS.items()
            if form.base_fields
        ),
    )
    dry_run = serializers.BooleanField(default=False, help_text="List the changes, and make none.")


class EditSerializer(serializers.Serializer):
    image = serializers.IntegerField(source="image_id")
    caption = serializers.IntegerField(source="caption_id", allow_null=True)
    before = serializers.DictField()
    after = serializers.DictField()


class BulkOutcomeSerializer(ActivitySerializer):
    edits = EditSerializer(many=True, required=False, help_text="The first changes of a dry run.")

    class Meta(ActivitySerializer.Meta):
        fields = [*ActivitySerializer.Meta.fields, "edits"]


class AssignmentSerializer(ImageChoiceSerializer):
    people = OneOrMany(
        child=serializers.CharField(), help_text="Usernames. None opens the images to everyone."
    )


class AssignedSerializer(serializers.Serializer):
    images = serializers.IntegerField()


def chosen_ids(dataset: Dataset, values: dict[str, Any]) -> list[int]:
    """Return the ids of the images that the values of an ImageChoiceSerializer name."""
    if ("images" in values) == ("filters" in values):
        raise MocoError("Give either images or filters.")
    if "filters" in values:
        return filtered_ids(dataset, values["filters"])
    ids = fetch_ids(dataset.images.filter(id__in=id_list(values["images"]))).tolist()
    if unknown := set(values["images"]) - set(ids):
        raise MocoError(f"{dataset.name} has no image {min(unknown)}.")
    return ids


def _options(action: str, sent: dict[str, Any]) -> dict[str, Any]:
    if not all(isinstance(value, str | bool) for value in sent.values()):
        raise MocoError("Each option is a text, true or false.")
    form = BULK_FORMS[action]({"mode": "plain", **sent})
    if unknown := sent.keys() - form.fields.keys():
        raise MocoError(
            f"{action} has no option {min(unknown)!r}. It takes: {', '.join(form.fields) or 'none'}."
        )
    if not form.is_valid():
        raise serializers.ValidationError(
            {name: list(map(str, errors)) for name, errors in form.errors.items()}
        )
    return form.cleaned_data


class Bulk(DatasetView):
    role = Role.REVIEWER

    @extend_schema(request=BulkSerializer, responses={200: BulkOutcomeSerializer, **STARTED})
    def post(self, request: Request, slug: str) -> Response:
        """Change images or their captions in one step that can be undone. Over 1,000 images take a job."""
        values = validate_request(BulkSerializer, request)
        action = values["action"]
        ids = chosen_ids(self.dataset, values)
        options = _options(action, values["options"])
        if values["dry_run"]:
            edits = EditSerializer(
                islice(plan(action, options, ids[:PREVIEW_IMAGES]), MAX_IMAGES_AT_ONCE), many=True
            )
            unsaved = Activity(title=action_title(action, options), user=self.user)
            return Response({**ActivitySerializer(unsaved).data, "edits": edits.data})
        return activity_answer(
            run_bulk_action(
                dataset=self.dataset, user=self.user, action=action, options=options, image_ids=ids
            )
        )


class Assignments(DatasetView):
    @extend_schema(request=AssignmentSerializer, responses=AssignedSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Reserve images for some people."""
        values = validate_request(AssignmentSerializer, request)
        team = {person.username: person for person in team_members(self.dataset)}
        if unknown := set(values["people"]) - team.keys():
            raise MocoError(f"{min(unknown)} is not a member of {self.dataset.name}.")
        images = self.dataset.images.filter(id__in=id_list(chosen_ids(self.dataset, values)))
        return Response(
            {"images": assign_images(images=images, people=[team[name] for name in set(values["people"])])}
        )


urlpatterns = [
    path("datasets/<slug:slug>/bulk/", Bulk.as_view(), name="api-bulk"),
    path("datasets/<slug:slug>/assignments/", Assignments.as_view(), name="api-assignments"),
]
