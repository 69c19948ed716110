"""The API routes that export a dataset and download the zip."""

from django.http import FileResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import FILE, Body, DatasetJobView, DatasetView, IdField, OneOrMany, validate_request
from datasets.exporting.contents import Options
from datasets.exporting.jobs import EXPORT, downloads, start_export, zip_response
from datasets.exporting.writers import LAYOUTS
from datasets.models import Split
from moco_common.errors import MocoError
from worker.api import STARTED, JobSerializer, NewestFirstPagination, started
from worker.models import Job


class NewExportSerializer(Body):
    format = serializers.ChoiceField(list(LAYOUTS), default="coco")
    snapshot = IdField(default=None, allow_null=True, help_text="By default, one is taken now.")
    split = OneOrMany(child=serializers.ChoiceField(Split.values), default=list, help_text="By default, all.")
    approved_only = serializers.BooleanField(default=False)
    with_images = serializers.BooleanField(default=False)
    strip_location = serializers.BooleanField(default=False)
    model = serializers.CharField(default="", help_text="For `coco-results`: whose suggestions to write.")


class Exports(DatasetView):
    pagination_class = NewestFirstPagination

    @extend_schema(responses=JobSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's exports, newest first. The zips of the last ten are kept."""
        return self.paginated(downloads(self.dataset).defer("log"), JobSerializer)

    @extend_schema(request=NewExportSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Write a zip, with the options of `moco export`."""
        values = validate_request(NewExportSerializer, request)
        snapshot, splits = values.pop("snapshot"), tuple(sorted(set(values.pop("split"))))
        options = Options(splits=splits, **values)
        return started(start_export(dataset=self.dataset, options=options, snapshot=snapshot, user=self.user))


class ExportDownload(DatasetJobView):
    kind = EXPORT

    @extend_schema(responses=FILE)
    def get(self, request: Request, export_id: int) -> FileResponse:
        """The export's zip."""
        if self.job.status != Job.Status.DONE:
            raise MocoError(
                f"This export has no zip, because its job is {self.job.status}. {self.job.error}".strip()
            )
        return zip_response(self.dataset, export_id)


urlpatterns = [
    path("datasets/<slug:slug>/exports/", Exports.as_view(), name="api-exports"),
    path("exports/<int:export_id>/download/", ExportDownload.as_view(), name="api-export-download"),
]
