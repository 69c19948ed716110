"""The API routes that score captioners, read their scores and compare two."""

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from captioning.evaluation.options import EvaluationOptions
from captioning.evaluation.selectors import paired_scores
from captioning.evaluation.services import EVALUATE, delete_evaluation, start_evaluation, uploaded_results
from captioning.metrics import paired_test
from captioning.models import Evaluation, ScoredImage
from datasets.core.api import (
    NO_CONTENT,
    Body,
    DatasetView,
    IdField,
    OptionsBody,
    RowView,
    validate_request,
)
from datasets.core.options import read_options
from worker.api import STARTED, NewestFirstPagination, started


class NewEvaluationSerializer(OptionsBody):
    declared = EvaluationOptions
    file = serializers.FileField(required=False, help_text="In place of `model`: a COCO results file.")


class EvaluationSerializer(serializers.ModelSerializer):
    model = serializers.CharField(source="captioner")
    snapshot = serializers.IntegerField(source="snapshot.number", allow_null=True)
    finished = serializers.BooleanField(source="is_finished")
    scores = serializers.DictField(source="result.scores", child=serializers.FloatField(), default=dict)
    intervals = serializers.DictField(source="result.intervals", default=dict, help_text="At 95%.")
    scores_without_learned = serializers.DictField(
        source="result.scores_without_learned",
        child=serializers.FloatField(),
        allow_null=True,
        read_only=True,
        help_text="If it learned from some of the images, its scores on the rest.",
    )
    unranked_because = serializers.SerializerMethodField(help_text="Why it has no rank.")

    class Meta:
        model = Evaluation
        fields = [
            "id",
            "model",
            "label",
            "source",
            "split",
            "snapshot",
            "job",
            "finished",
            "scores",
            "intervals",
            "scores_without_learned",
            "unranked_because",
            "references_hash",
            "created_at",
        ]
        extra_kwargs = {"references_hash": {"help_text": "Scores can be compared only where this is equal."}}

    def get_unranked_because(self, evaluation: Evaluation) -> str:
        return evaluation.unranked_because if evaluation.is_finished else ""


class EvaluationDetailSerializer(EvaluationSerializer):
    class Meta(EvaluationSerializer.Meta):
        fields = [*EvaluationSerializer.Meta.fields, "decoding", "result"]


class ScoredImageSerializer(serializers.ModelSerializer):
    class Meta:
        model = ScoredImage
        fields = ["image", "caption", "references", "score"]
        extra_kwargs = {"score": {"help_text": "CIDEr."}}


class EvaluationPairSerializer(Body):
    first = IdField()
    second = IdField()


class DifferenceSerializer(serializers.Serializer):
    images = serializers.IntegerField()
    metrics = serializers.DictField(
        child=serializers.DictField(),
        help_text="Both scores, their difference, its interval and its p-value.",
    )


class Evaluations(DatasetView):
    pagination_class = NewestFirstPagination

    @extend_schema(responses=EvaluationSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's evaluations with their scores, newest first."""
        return self.paginated(self.dataset.evaluations.select_related("snapshot"), EvaluationSerializer)

    @extend_schema(request=NewEvaluationSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Score a model, or a results file, on a split."""
        values = validate_request(NewEvaluationSerializer, request)
        options = read_options(EvaluationOptions, values)
        results = uploaded_results(values["file"]) if "file" in values else None
        job = start_evaluation(dataset=self.dataset, options=options, results=results, user=self.user)
        return started(job, EVALUATE.params_of(job).evaluation)


class EvaluationView(RowView[Evaluation]):
    rows = Evaluation.objects.select_related("snapshot", "job")


class EvaluationDetail(EvaluationView):
    @extend_schema(responses=EvaluationDetailSerializer)
    def get(self, request: Request, evaluation_id: int) -> Response:
        """An evaluation. `result` also has its warnings and its scores by label."""
        return Response(EvaluationDetailSerializer(self.row).data)

    @extend_schema(responses=NO_CONTENT)
    def delete(self, request: Request, evaluation_id: int) -> Response:
        """Delete an evaluation."""
        delete_evaluation(evaluation=self.row)
        return Response(status=204)


class ScoredImages(EvaluationView):
    @extend_schema(responses=ScoredImageSerializer(many=True))
    def get(self, request: Request, evaluation_id: int) -> Response:
        """Each scored image's caption, references and score."""
        return self.paginated(self.row.images.defer("statistics"), ScoredImageSerializer)


class Difference(DatasetView):
    @extend_schema(parameters=[EvaluationPairSerializer], responses=DifferenceSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """Test whether two evaluations differ by more than chance."""
        ids = validate_request(EvaluationPairSerializer, request)
        finished = self.dataset.evaluations.exclude(references_hash="")
        pairs, one, other = paired_scores(*(get_object_or_404(finished, pk=pk) for pk in ids.values()))
        metrics = {
            name: {"first": one.scores[name], "second": other.scores[name], **vars(test)}
            for name, test in paired_test(one, other).items()
        }
        return Response({"images": len(pairs), "metrics": metrics})


urlpatterns = [
    path("datasets/<slug:slug>/evaluations/", Evaluations.as_view(), name="api-evaluations"),
    path("datasets/<slug:slug>/evaluations/compare/", Difference.as_view(), name="api-compare"),
    path("evaluations/<int:evaluation_id>/", EvaluationDetail.as_view(), name="api-evaluation"),
    path("evaluations/<int:evaluation_id>/images/", ScoredImages.as_view(), name="api-scored-images"),
]
