"""The API routes for bulk changes, their undoing, assignments and statistics."""

from itertools import islice
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import DatasetView, OneOrMany, RowView, validate_request
from datasets.core.selectors import team_members
from datasets.curation.forms import BULK_FORMS
from datasets.curation.jobs import MAX_IMAGES_AT_ONCE, run_bulk_action, undo
from datasets.curation.services.bulk_actions import PREVIEW_IMAGES, action_title, plan
from datasets.curation.statistics import Statistics
from datasets.editor.services.assignments import assign_images
from datasets.filtering.filters import filtered_ids
from datasets.filtering.serializers import ImageChoiceSerializer
from datasets.models import Activity, Dataset, Role
from moco_common.errors import MocoError
from worker.api import STARTED, NewestFirstPagination, started
from worker.db.id_lists import fetch_ids, id_list
from worker.models import Job

WORDS_LISTED = LABELS_LISTED = 200


class ActivitySerializer(serializers.ModelSerializer):
    id = serializers.IntegerField(allow_null=True, help_text="Null if there was nothing to change.")
    user = serializers.CharField(allow_null=True)
    created_at = serializers.DateTimeField(allow_null=True)

    class Meta:
        model = Activity
        fields = ["id", "title", "user", "image_count", "caption_count", "created_at", "undone_at", "spared"]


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


def activity_answer(done: Activity | Job) -> Response:
    """Answer for work that is done at once when it is small, and otherwise by a job."""
    return started(done) if isinstance(done, Job) else Response(ActivitySerializer(done).data)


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


class Activities(DatasetView):
    role = Role.REVIEWER
    pagination_class = NewestFirstPagination

    @extend_schema(responses=ActivitySerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's bulk changes and fixes, newest first."""
        return self.paginated(self.dataset.activities.select_related("user"), ActivitySerializer)


class Undo(RowView[Activity]):
    role = Role.REVIEWER
    rows = Activity.objects.select_related("dataset")

    @extend_schema(request=None, responses={200: ActivitySerializer, **STARTED})
    def post(self, request: Request, activity_id: int) -> Response:
        """Undo an activity. `spared` counts the changes that stayed, because of later edits."""
        return activity_answer(undo(activity=self.row, user=self.user))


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
    path("datasets/<slug:slug>/bulk/", Bulk.as_view(), name="api-bulk"),
    path("datasets/<slug:slug>/assignments/", Assignments.as_view(), name="api-assignments"),
    path("datasets/<slug:slug>/activities/", Activities.as_view(), name="api-activities"),
    path("datasets/<slug:slug>/statistics/", DatasetStatistics.as_view(), name="api-statistics"),
    path("activities/<int:activity_id>/undo/", Undo.as_view(), name="api-activity-undo"),
]
