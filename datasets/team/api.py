"""The API routes for people's records, and for sending a person's work back."""

from django.conf import settings
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import Body, DatasetView, validate_request
from datasets.core.selectors import past_and_present_members
from datasets.edits.serializers import ActivitySerializer, activity_answer
from datasets.models import Role
from datasets.review.records import LATEST, WorkStats, team_stats
from datasets.team.services import send_back_work
from datasets.team.work_record import work_records
from worker.api import STARTED


class RecordSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="user.pk")
    username = serializers.CharField(source="user.username")
    captions = serializers.IntegerField()
    per_day = serializers.FloatField(help_text="Captions on a day with any.")
    latest = serializers.IntegerField(help_text=f"How many captions the rest covers, at most {LATEST}.")
    median_seconds = serializers.FloatField(allow_null=True)
    median_fit = serializers.FloatField(allow_null=True, help_text="1 is typical of the dataset.")
    origins = serializers.DictField(child=serializers.IntegerField())
    outcomes = serializers.DictField(child=serializers.IntegerField(), help_text="What reviewers decided.")
    checks = serializers.DictField(child=serializers.IntegerField(), help_text="`passed` and `failed`.")
    concerns = serializers.ListField(child=serializers.CharField(), help_text="Why the person is flagged.")


class TeamSerializer(serializers.Serializer):
    results = RecordSerializer(many=True)


class PeriodSerializer(serializers.Serializer):
    def get_fields(self) -> dict[str, serializers.Field]:
        return {
            "from": serializers.DateField(
                required=False, help_text="The first day. By default, the very first."
            ),
            "to": serializers.DateField(required=False, help_text="The last day, which counts too."),
        }


class WorkRecordSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="user.pk")
    username = serializers.CharField(source="user.username")
    captions = serializers.IntegerField()
    approvals = serializers.IntegerField(help_text="How often a caption of theirs was approved.")
    returns = serializers.IntegerField(help_text="How often one was returned to them.")
    reviews = serializers.IntegerField(help_text="Their decisions on other people's captions.")
    judgements = serializers.IntegerField(help_text="Pairs that they judged in blind comparisons.")
    seconds = serializers.FloatField(help_text="The working time of their new captions.")


class WorkRecordsSerializer(serializers.Serializer):
    time_zone = serializers.CharField()
    results = WorkRecordSerializer(many=True)


class SendBackSerializer(Body):
    note = serializers.CharField(max_length=2000, help_text="What the author should change.")


class Team(DatasetView):
    role = Role.REVIEWER

    @extend_schema(responses=TeamSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The record of each person who has worked in the dataset."""
        return Response(TeamSerializer({"results": list(team_stats(self.dataset)[1].values())}).data)


class TeamRecord(DatasetView):
    role = Role.ANNOTATOR

    @extend_schema(parameters=[PeriodSerializer], responses=WorkRecordsSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """Each person's work between two dates. An annotator gets only their own."""
        days = validate_request(PeriodSerializer, request)
        only = None if self.user.can_review else self.user
        records = work_records(self.dataset, days.get("from"), days.get("to"), only=only)
        return Response(WorkRecordsSerializer({"time_zone": settings.TIME_ZONE, "results": records}).data)


class OwnWork(DatasetView):
    role = Role.ANNOTATOR

    @extend_schema(responses=RecordSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """Your own record in the dataset."""
        own = team_stats(self.dataset)[1].get(self.user.username, WorkStats(self.user))
        return Response(RecordSerializer(own).data)


class SendBack(DatasetView):
    role = Role.REVIEWER

    @extend_schema(request=SendBackSerializer, responses={200: ActivitySerializer, **STARTED})
    def post(self, request: Request, slug: str, user_id: int) -> Response:
        """Return all of a person's unreviewed captions to them, as one activity that can be undone."""
        author = get_object_or_404(past_and_present_members(self.dataset), pk=user_id)
        note = validate_request(SendBackSerializer, request)["note"]
        return activity_answer(send_back_work(dataset=self.dataset, author=author, user=self.user, note=note))


urlpatterns = [
    path("datasets/<slug:slug>/team/", Team.as_view(), name="api-team"),
    path("datasets/<slug:slug>/team/record/", TeamRecord.as_view(), name="api-team-record"),
    path("datasets/<slug:slug>/my-work/", OwnWork.as_view(), name="api-own-work"),
    path("datasets/<slug:slug>/team/<int:user_id>/send-back/", SendBack.as_view(), name="api-send-back"),
]
