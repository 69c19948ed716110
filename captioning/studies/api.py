"""The API routes that start studies and read their tables."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from captioning.ml.registry import PRESETS
from captioning.models import Study
from captioning.studies.designs import DESIGNS
from captioning.studies.jobs import DEFAULT_SEEDS, MAX_SEEDS, STUDY, start_study
from datasets.core.api import Body, DatasetView, RowView, validate_request
from worker.api import STARTED, NewestFirstPagination, started


class NewStudySerializer(Body):
    name = serializers.ChoiceField(list(DESIGNS))
    preset = serializers.ChoiceField(list(PRESETS), default="quick")
    seeds = serializers.IntegerField(min_value=1, max_value=MAX_SEEDS, default=DEFAULT_SEEDS)
    settings = serializers.DictField(source="changes", default=dict, help_text="Changes to the preset.")


class StudySerializer(serializers.ModelSerializer):
    settings = serializers.DictField(source="changes")

    class Meta:
        model = Study
        fields = ["id", "name", "preset", "seeds", "settings", "job", "result", "created_at"]


class Studies(DatasetView):
    pagination_class = NewestFirstPagination

    @extend_schema(responses=StudySerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's studies, newest first."""
        return self.paginated(self.dataset.studies.all(), StudySerializer)

    @extend_schema(request=NewStudySerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Rerun one of the papers' experiments."""
        job = start_study(
            dataset=self.dataset, user=self.user, **validate_request(NewStudySerializer, request)
        )
        return started(job, STUDY.params_of(job).study)


class StudyDetail(RowView[Study]):
    rows = Study.objects.all()

    @extend_schema(responses=StudySerializer)
    def get(self, request: Request, study_id: int) -> Response:
        """A study. Once it has finished, `result` has its table in `rows`."""
        return Response(StudySerializer(self.row).data)


urlpatterns = [
    path("datasets/<slug:slug>/studies/", Studies.as_view(), name="api-studies"),
    path("studies/<int:study_id>/", StudyDetail.as_view(), name="api-study"),
]
