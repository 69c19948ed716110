"""The API routes that take and compare snapshots."""

from collections import Counter
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import Body, DatasetView, IdField, validate_request
from datasets.models import Snapshot
from datasets.snapshots.changes import CHANGES_KEPT, changes
from datasets.snapshots.services import get_snapshot, take_snapshot
from worker.api import NewestFirstPagination


class SnapshotSerializer(serializers.ModelSerializer):
    created_by = serializers.CharField(allow_null=True)

    class Meta:
        model = Snapshot
        fields = ["number", "name", "content_hash", "counts", "purged_images", "created_by", "created_at"]


class NewSnapshotSerializer(Body):
    name = serializers.CharField(default="", allow_blank=True)


class SnapshotPairSerializer(Body):
    old = IdField(help_text="A snapshot's number.")
    new = IdField()


class DiffSerializer(serializers.Serializer):
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="All changes, by kind.")
    changes = serializers.ListField(child=serializers.DictField(), help_text=f"The first {CHANGES_KEPT:,}.")


class Snapshots(DatasetView):
    pagination_class = NewestFirstPagination

    @extend_schema(responses=SnapshotSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's snapshots, newest first."""
        return self.paginated(self.dataset.snapshots.select_related("created_by"), SnapshotSerializer)

    @extend_schema(request=NewSnapshotSerializer, responses={201: SnapshotSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Freeze the dataset as it is now. If an equal snapshot exists, the answer is that one."""
        values = validate_request(NewSnapshotSerializer, request)
        return Response(
            SnapshotSerializer(take_snapshot(dataset=self.dataset, user=self.user, **values)).data, status=201
        )


class Diff(DatasetView):
    @extend_schema(parameters=[SnapshotPairSerializer], responses=DiffSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """What changed between two snapshots."""
        numbers = validate_request(SnapshotPairSerializer, request)
        counts = Counter[str]()
        listed = list[dict[str, Any]]()
        for change in changes(*(get_snapshot(self.dataset, numbers[side]) for side in ("old", "new"))):
            counts[change.kind] += 1
            if len(listed) < CHANGES_KEPT:
                listed.append(change._asdict())
        return Response({"counts": counts, "changes": listed})


urlpatterns = [
    path("datasets/<slug:slug>/snapshots/", Snapshots.as_view(), name="api-snapshots"),
    path("datasets/<slug:slug>/snapshots/diff/", Diff.as_view(), name="api-snapshot-diff"),
]
