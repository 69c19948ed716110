"""The API routes for uploads, imports with their reports, batches, and entries that wait for images."""

import json
from collections import Counter
from dataclasses import replace
from typing import Any
from uuid import UUID, uuid4

from django.core.files import File
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import (
    MAX_ID,
    NO_CONTENT,
    Body,
    DatasetJobView,
    DatasetView,
    OptionsBody,
    RowView,
    validate_request,
)
from datasets.core.options import read_options
from datasets.imports.jobs import report_of, start_batch_undo, start_import
from datasets.imports.kinds import IMPORT
from datasets.imports.options import ImportParams
from datasets.imports.services import clear_waiting, discard_upload, receive_files, waiting_uploads
from datasets.models import Batch, WaitingEntry
from moco_common.errors import MocoError
from worker.api import (
    STARTED,
    JobSerializer,
    ListedJobSerializer,
    NewestFirstPagination,
    StartedSerializer,
    started,
)
from worker.models import Job
from worker.services import listed_jobs


class FilesSerializer(Body):
    file = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        default=list,
        help_text="Images, videos, annotation files or zips. One request takes up to 1,000.",
    )
    name = serializers.ListField(
        child=serializers.CharField(trim_whitespace=False),
        default=list,
        help_text="One relative path for each file, to keep its folders.",
    )


class NewImportSerializer(FilesSerializer, OptionsBody):
    declared = ImportParams
    upload = serializers.UUIDField(required=False, help_text="Takes the files that were sent to this upload.")
    path = serializers.CharField(
        required=False, help_text="A folder or zip on the server, in MOCO_IMPORT_ROOTS."
    )


class StartedImportSerializer(StartedSerializer):
    upload = serializers.UUIDField(
        allow_null=True, help_text="Send it again to import after a dry run or a failure."
    )


class ImportSerializer(JobSerializer):
    report = serializers.SerializerMethodField(
        help_text="What `moco import --json` prints, also after a failure."
    )

    class Meta(JobSerializer.Meta):
        fields = ["id", "title", "status", "error", "report", "created_at"]

    def get_report(self, job: Job) -> dict[str, Any]:
        return report_of(job)


class UploadSerializer(serializers.Serializer):
    upload = serializers.UUIDField()
    first_name = serializers.CharField()
    files = serializers.IntegerField()
    bytes = serializers.IntegerField()
    sent = serializers.DateTimeField()


class ReceivedSerializer(serializers.Serializer):
    received = serializers.IntegerField()


class BatchSerializer(serializers.ModelSerializer):
    job = serializers.IntegerField(source="job_id", help_text="The id of its import.")

    class Meta:
        model = Batch
        fields = ["id", "name", "job", "created_at", "undone_at"]


class WaitingSerializer(serializers.ModelSerializer):
    entry = serializers.SerializerMethodField()

    class Meta:
        model = WaitingEntry
        fields = ["id", "file", "entry"]

    def get_entry(self, row: WaitingEntry) -> dict[str, Any]:
        return json.loads(row.entry)


def _named_files(values: dict[str, Any]) -> list[tuple[str, File]]:
    files = values["file"]
    names = values["name"]
    if names and len(names) != len(files):
        raise MocoError("Send one name with each file, or none at all.")
    names = names or [file.name for file in files]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise MocoError(f"Two files are called {repeated[0]}. Send each file's path in a `name` field.")
    return list(zip(names, files, strict=True))


class Imports(DatasetView):
    pagination_class = NewestFirstPagination

    @extend_schema(responses=ListedJobSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's imports and dry runs, newest first."""
        jobs = listed_jobs(self.user) & IMPORT.of(self.dataset)
        return self.paginated(jobs, ListedJobSerializer)

    @extend_schema(request=NewImportSerializer, responses={202: StartedImportSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Import the `file` parts of a multipart request, an `upload`, or a `path` on the server."""
        values = validate_request(NewImportSerializer, request)
        params = read_options(ImportParams, values)
        params.options.column_roles()  # refuses a wrong column before any file is stored
        files = _named_files(values)
        if bool(files or "upload" in values) == ("path" in values):
            raise MocoError("Send files or the id of an upload, or else name a path on the server.")
        upload = None if "path" in values else values.get("upload") or uuid4()
        params = replace(
            params, path=values.get("path", ""), upload=str(upload or ""), within_roots=not upload
        )
        if upload and files:
            receive_files(dataset=self.dataset, upload=upload, files=files)
        job = start_import(slug=slug, params=params, user=self.user)
        return Response({"job": job.pk, "id": job.pk, "upload": upload}, status=202)


class ImportDetail(DatasetJobView):
    kind = IMPORT

    @extend_schema(responses=ImportSerializer)
    def get(self, request: Request, import_id: int) -> Response:
        """An import's report: what it added, what it recognised, and its problems."""
        return Response(ImportSerializer(self.job).data)


class Uploads(DatasetView):
    pagination_class = None

    @extend_schema(responses=UploadSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The uploads that have not been imported. They are kept for a week."""
        return Response(UploadSerializer(waiting_uploads(self.dataset), many=True).data)


class Upload(DatasetView):
    @extend_schema(request=FilesSerializer, responses=ReceivedSerializer)
    def post(self, request: Request, slug: str, upload: UUID) -> Response:
        """Add files to an upload, whose id is a UUID that you make up. A large folder takes many requests."""
        if not (files := _named_files(validate_request(FilesSerializer, request))):
            raise MocoError("Send at least one file.")
        receive_files(dataset=self.dataset, upload=upload, files=files)
        return Response({"received": len(files)})

    @extend_schema(responses=NO_CONTENT)
    def delete(self, request: Request, slug: str, upload: UUID) -> Response:
        """Discard an upload."""
        discard_upload(dataset=self.dataset, upload=upload)
        return Response(status=204)


class Batches(DatasetView):
    pagination_class = NewestFirstPagination

    @extend_schema(responses=BatchSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's batches, newest first. The image list takes one's id as the filter `batch`."""
        return self.paginated(self.dataset.batches.all(), BatchSerializer)


class UndoBatch(RowView[Batch]):
    rows = Batch.objects.select_related("dataset")

    @extend_schema(request=None, responses=STARTED)
    def post(self, request: Request, batch_id: int) -> Response:
        """Remove what a batch added, except where someone has worked on it since."""
        return started(start_batch_undo(batch=self.row, user=self.user))


class Waiting(DatasetView):
    @extend_schema(responses=WaitingSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The captions and labels that were imported before their images."""
        return self.paginated(self.dataset.waiting.all(), WaitingSerializer)

    @extend_schema(responses=NO_CONTENT)
    def delete(self, request: Request, slug: str) -> Response:
        """Drop all entries that wait."""
        clear_waiting(dataset=self.dataset, last_id=MAX_ID)
        return Response(status=204)


urlpatterns = [
    path("datasets/<slug:slug>/imports/", Imports.as_view(), name="api-imports"),
    path("datasets/<slug:slug>/uploads/", Uploads.as_view(), name="api-uploads"),
    path("datasets/<slug:slug>/uploads/<uuid:upload>/", Upload.as_view(), name="api-upload"),
    path("datasets/<slug:slug>/batches/", Batches.as_view(), name="api-batches"),
    path("datasets/<slug:slug>/waiting/", Waiting.as_view(), name="api-waiting"),
    path("imports/<int:import_id>/", ImportDetail.as_view(), name="api-import"),
    path("batches/<int:batch_id>/undo/", UndoBatch.as_view(), name="api-batch-undo"),
]
