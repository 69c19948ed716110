"""The API routes for jobs and workers, and what every route that starts a job answers."""

import re
from collections.abc import Iterable
from typing import Any

import django_filters
from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import extend_schema
from rest_framework import generics, pagination, serializers
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from moco_common.errors import MocoError
from worker.kinds import KINDS
from worker.models import Job, Worker
from worker.services import cancel_job, listed_jobs, live_workers, retry_job, visible_jobs


class JobSerializer(serializers.ModelSerializer):
    class Meta:
        model = Job
        fields = [
            "id",
            "kind",
            "title",
            "status",
            "stage",
            "done",
            "total",
            "seconds_left",
            "result",
            "error",
        ]

    def to_representation(self, job: Job) -> dict[str, Any]:
        values = super().to_representation(job)
        if kind := KINDS.get(job.kind):
            values["result"] = kind.shown_result(job)
        return values


class ListedJobSerializer(serializers.ModelSerializer):
    dataset = serializers.CharField(source="scope")

    class Meta:
        model = Job
        fields = ["id", "kind", "title", "dataset", "status", "done", "total", "error", "created_at"]


class JobLogSerializer(serializers.Serializer):
    log = serializers.CharField()


class StartedSerializer(serializers.Serializer):
    job = serializers.IntegerField(help_text="The id to poll at `jobs/{id}/`.")
    id = serializers.IntegerField(help_text="The id of what the job makes, or else the job's own.")


class WorkerSerializer(serializers.ModelSerializer):
    class Meta:
        model = Worker
        fields = ["name", "queue", "device", "heartbeat_at"]


STARTED = {202: StartedSerializer}


def started(job: Job, made: int | None = None) -> Response:
    """Return the answer to a request that started a job. `made` is the id of the row that it fills."""
    return Response({"job": job.pk, "id": job.pk if made is None else made}, status=202)


def refuse_unknown_parameters(request: Request, names: Iterable[str]) -> None:
    """Refuse a misspelt filter, which would otherwise match everything."""
    known = [*names, IdCursorPagination.page_size_query_param, IdCursorPagination.cursor_query_param]
    if unknown := request.query_params.keys() - {*known, "format"}:
        raise MocoError(f"There is no parameter {min(unknown)!r}. The parameters are: {', '.join(known)}.")
    vars(request)["has_checked_parameters"] = True


class IdCursorPagination(pagination.CursorPagination):
    """Every list passes here. One that reads parameters besides its filters names them in `query_names`."""

    ordering = "id"
    page_size = 50
    page_size_query_param = "page_size"
    max_page_size = 500

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        if "has_checked_parameters" not in vars(request):
            filters = getattr(getattr(view, "filterset_class", None), "base_filters", ())
            refuse_unknown_parameters(request, [*filters, *getattr(view, "query_names", ())])
        return super().paginate_queryset(queryset, request, view)

    def decode_cursor(self, request: Request) -> pagination.Cursor | None:
        cursor = super().decode_cursor(request)
        if cursor and not re.fullmatch(r"\d{1,18}", str(cursor.position or 0)):
            raise NotFound(self.invalid_cursor_message)
        return cursor


class NewestFirstPagination(IdCursorPagination):
    ordering = "-id"


class JobFilter(django_filters.FilterSet):
    dataset = django_filters.CharFilter("scope")

    class Meta:
        model = Job
        fields = ["status", "kind"]


class JobList(generics.ListAPIView):
    """Your jobs, newest first. An admin gets everyone's."""

    serializer_class = ListedJobSerializer
    pagination_class = NewestFirstPagination
    filter_backends = [DjangoFilterBackend]
    filterset_class = JobFilter
    queryset = Job.objects.none()  # tells the schema the model

    def get_queryset(self) -> QuerySet[Job]:
        return listed_jobs(self.request.user)


def _job(request: Request, job_id: int) -> Job:
    return get_object_or_404(visible_jobs(request.user), pk=job_id)


class JobApi(APIView):
    @extend_schema(responses=JobSerializer)
    def get(self, request: Request, job_id: int) -> Response:
        """A job's progress, and its result or the cause of its failure."""
        return Response(JobSerializer(_job(request, job_id)).data)


class JobLog(APIView):
    @extend_schema(responses=JobLogSerializer)
    def get(self, request: Request, job_id: int) -> Response:
        """What the job has logged."""
        return Response({"log": _job(request, job_id).log})


class CancelJob(APIView):
    @extend_schema(request=None, responses=JobSerializer)
    def post(self, request: Request, job_id: int) -> Response:
        """Cancel a job. A running one takes a moment to stop."""
        cancel_job(job=_job(request, job_id))
        return Response(JobSerializer(_job(request, job_id)).data)


class RetryJob(APIView):
    @extend_schema(request=None, responses=STARTED)
    def post(self, request: Request, job_id: int) -> Response:
        """Queue a failed or cancelled job again. It carries on from where it stopped."""
        job = _job(request, job_id)
        retry_job(job=job, user=request.user)
        return started(job)


class WorkerList(APIView):
    @extend_schema(responses=WorkerSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The workers that are running, for admins."""
        return Response(WorkerSerializer(live_workers(request.user), many=True).data)


urlpatterns = [
    path("jobs/", JobList.as_view(), name="api-jobs"),
    path("jobs/<int:job_id>/", JobApi.as_view(), name="api-job"),
    path("jobs/<int:job_id>/log/", JobLog.as_view(), name="api-job-log"),
    path("jobs/<int:job_id>/cancel/", CancelJob.as_view(), name="api-job-cancel"),
    path("jobs/<int:job_id>/retry/", RetryJob.as_view(), name="api-job-retry"),
    path("workers/", WorkerList.as_view(), name="api-workers"),
]
