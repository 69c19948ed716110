"""The API routes for datasets, their settings and their members."""

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.browse.serializers import (
    DatasetDetailSerializer,
    DatasetSerializer,
    MemberSerializer,
    NewDatasetSerializer,
    NewMemberSerializer,
    SettingsSerializer,
)
from datasets.core.api import NO_CONTENT, Body, DatasetView, ScopedView, validate_request
from datasets.core.permissions import visible_datasets
from datasets.core.services import change_settings, create_dataset
from datasets.deletion.jobs import start_deletion
from datasets.demo.jobs import start_demo
from datasets.models import Role
from worker.api import STARTED, started


class ConfirmationSerializer(Body):
    confirm = serializers.CharField(help_text="The dataset's slug again.")


class DatasetList(ScopedView):
    reading_role = Role.ANNOTATOR

    @extend_schema(responses=DatasetSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The datasets that you can see."""
        return self.paginated(visible_datasets(self.user), DatasetSerializer)

    @extend_schema(request=NewDatasetSerializer, responses={201: DatasetDetailSerializer})
    def post(self, request: Request) -> Response:
        """Create a dataset."""
        dataset = create_dataset(**validate_request(NewDatasetSerializer, request))
        return Response(DatasetDetailSerializer(dataset).data, status=201)


class Demo(ScopedView):
    @extend_schema(request=None, responses=STARTED)
    def post(self, request: Request) -> Response:
        """Draw the demo dataset. The job's result has its slug in `dataset`."""
        return started(start_demo(user=self.user))


class DatasetDetail(DatasetView):
    reading_role = Role.ANNOTATOR

    @extend_schema(responses=DatasetDetailSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """A dataset and its progress."""
        return Response(DatasetDetailSerializer(self.dataset).data)

    @extend_schema(parameters=[ConfirmationSerializer], responses=STARTED)
    def delete(self, request: Request, slug: str) -> Response:
        """Delete the dataset with everything in it. This cannot be undone."""
        confirmation = validate_request(ConfirmationSerializer, request)["confirm"]
        return started(start_deletion(dataset=self.dataset, confirmation=confirmation, user=self.user))


class Settings(DatasetView):
    @extend_schema(responses=SettingsSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's settings."""
        return Response(SettingsSerializer(self.dataset).data)

    @extend_schema(request=SettingsSerializer, responses=SettingsSerializer)
    def patch(self, request: Request, slug: str) -> Response:
        """Change the settings that you send."""
        change_settings(dataset=self.dataset, **validate_request(SettingsSerializer, request, partial=True))
        return self.get(request, slug)


class Members(DatasetView):
    @extend_schema(responses=MemberSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's members. Admins see every dataset without being members."""
        return self.paginated(self.dataset.members.all(), MemberSerializer)

    @extend_schema(request=NewMemberSerializer, responses={201: MemberSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Add a person to the dataset."""
        self.dataset.members.add(person := validate_request(NewMemberSerializer, request)["username"])
        return Response(MemberSerializer(person).data, status=201)


class Member(DatasetView):
    @extend_schema(responses=NO_CONTENT)
    def delete(self, request: Request, slug: str, user_id: int) -> Response:
        """Take a person out of the dataset. Their captions stay."""
        self.dataset.members.remove(get_object_or_404(self.dataset.members, pk=user_id))
        return Response(status=204)


urlpatterns = [
    path("datasets/", DatasetList.as_view(), name="api-datasets"),
    path("demo/", Demo.as_view(), name="api-demo"),
    path("datasets/<slug:slug>/", DatasetDetail.as_view(), name="api-dataset"),
    path("datasets/<slug:slug>/settings/", Settings.as_view(), name="api-settings"),
    path("datasets/<slug:slug>/members/", Members.as_view(), name="api-members"),
    path("datasets/<slug:slug>/members/<int:user_id>/", Member.as_view(), name="api-member"),
]
