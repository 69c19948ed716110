"""The API routes that export a dataset and download the zip."""

from django.http import FileResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import (
    FILE,
    DatasetJobView,
    DatasetView,
    OptionsBody,
    validate_request,
)
from datasets.core.options import read_options
from datasets.exports.jobs import EXPORT, downloads, start_export, zip_response
from datasets.exports.options import ExportParams
from moco_common.errors import MocoError
from worker.api import STARTED, JobSerializer, NewestFirstPagination, started
from worker.models import Job


class NewExportSerializer(OptionsBody):
    declared = ExportParams


class Exports(DatasetView):
    pagination_class = NewestFirstPagination

    @extend_schema(responses=JobSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's exports, newest first. The zips of the last ten are kept."""
        return self.paginated(downloads(self.dataset).defer("log"), JobSerializer)

    @extend_schema(request=NewExportSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Write a zip, with the options of `moco export`."""
        params = read_options(ExportParams, validate_request(NewExportSerializer, request))
        return started(start_export(dataset=self.dataset, params=params, user=self.user))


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
