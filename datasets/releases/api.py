"""The API routes that list, make and withdraw releases."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import NO_CONTENT, Body, DatasetView, RowView, validate_request
from datasets.models import Release
from datasets.releases.services import make_release
from worker.api import NewestFirstPagination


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
]
