"""The API routes that take and compare snapshots, and make releases."""

from collections import Counter
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import NO_CONTENT, Body, DatasetView, IdField, RowView, validate_request
from datasets.models import Release, Snapshot
from datasets.snapshots.changes import CHANGES_KEPT, changes
from datasets.snapshots.releases import make_release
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


class ReleaseSerializer(serializers.ModelSerializer):
    snapshot = serializers.IntegerField(source="snapshot.number")
    created_by = serializers.CharField(allow_null=True)

    class Meta:
        model = Release
        fields = [
            "id",
            "version",
            "notes",
            "snapshot",
            "previous_version",
            "changes",
            "created_by",
            "created_at",
        ]


class NewReleaseSerializer(Body):
    version = serializers.CharField(help_text="Such as 1.0.")
    notes = serializers.CharField(default="", allow_blank=True)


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


class Releases(DatasetView):
    pagination_class = NewestFirstPagination

    @extend_schema(responses=ReleaseSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's releases, newest first."""
        return self.paginated(
            self.dataset.releases.select_related("snapshot", "created_by"), ReleaseSerializer
        )

    @extend_schema(request=NewReleaseSerializer, responses={201: ReleaseSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Freeze the dataset, with all that its card says. A version that has other contents gives 409."""
        values = validate_request(NewReleaseSerializer, request)
        release = make_release(dataset=self.dataset, user=self.user, **values)
        return Response(ReleaseSerializer(release).data, status=201)


class ReleaseDetail(RowView[Release]):
    rows = Release.objects.all()

    @extend_schema(responses=NO_CONTENT)
    def delete(self, request: Request, release_id: int) -> Response:
        """Withdraw a release that was made by mistake. Its snapshot stays."""
        self.row.delete()
        return Response(status=204)


urlpatterns = [
    path("datasets/<slug:slug>/releases/", Releases.as_view(), name="api-releases"),
    path("releases/<int:release_id>/", ReleaseDetail.as_view(), name="api-release-withdraw"),
    path("datasets/<slug:slug>/snapshots/", Snapshots.as_view(), name="api-snapshots"),
    path("datasets/<slug:slug>/snapshots/diff/", Diff.as_view(), name="api-snapshot-diff"),
]
