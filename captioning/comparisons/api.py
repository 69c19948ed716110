"""The API routes that run blind comparisons, and those by which members judge."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from captioning.comparisons import selectors, services
from captioning.comparisons.results import result_of
from captioning.comparisons.services import COMPARISON
from captioning.models import Comparison, Pair
from datasets.core.api import NO_CONTENT, Body, DatasetView, OneOrMany, RowView, validate_request
from datasets.models import Role, Split
from worker.api import STARTED, NewestFirstPagination, started


class NewComparisonSerializer(Body):
    captioners = OneOrMany(
        child=serializers.CharField(),
        help_text="Names, models' ids, `human`, or `file:` and the id of a results file's evaluation.",
    )
    split = serializers.ChoiceField(Split.values, default=Split.TEST.value)
    images = serializers.IntegerField(default=services.DEFAULT_IMAGES, help_text="The size of the sample.")
    raters = serializers.IntegerField(default=services.DEFAULT_RATERS, help_text="For each pair.")


class OpeningSerializer(Body):
    is_open = serializers.BooleanField()


class ShareSerializer(serializers.Serializer):
    value = serializers.FloatField()
    low = serializers.FloatField(help_text="The start of the 95% interval.")
    high = serializers.FloatField()


class RaterAgreementSerializer(serializers.Serializer):
    items = serializers.IntegerField(help_text="How many have two or more ratings.")
    share = serializers.FloatField(help_text="How often two raters say the same.")
    alpha = serializers.FloatField(allow_null=True, help_text="Krippendorff's.")


class StandingSerializer(serializers.Serializer):
    name = serializers.CharField()
    win_rate = ShareSerializer(allow_null=True, help_text="A tie counts as half a win.")
    false_share = ShareSerializer(allow_null=True)
    wins = serializers.IntegerField()
    ties = serializers.IntegerField()
    losses = serializers.IntegerField()
    images = serializers.IntegerField()


class MatchSerializer(serializers.Serializer):
    first = serializers.CharField()
    second = serializers.CharField()
    win_rate = ShareSerializer(allow_null=True, help_text="Of the first.")


class JudgedResultSerializer(serializers.Serializer):
    standings = StandingSerializer(many=True)
    matches = MatchSerializer(many=True)
    judgements = serializers.IntegerField()
    wanted = serializers.IntegerField()
    raters = serializers.IntegerField()
    choice_agreement = RaterAgreementSerializer(allow_null=True)
    false_agreement = RaterAgreementSerializer(allow_null=True)


class ComparisonSerializer(serializers.ModelSerializer):
    class Meta:
        model = Comparison
        fields = [
            "id",
            "split",
            "captioners",
            "raters",
            "job",
            "is_ready",
            "is_open",
            "warnings",
            "created_at",
        ]


class ComparisonDetailSerializer(ComparisonSerializer):
    result = serializers.SerializerMethodField()

    class Meta(ComparisonSerializer.Meta):
        fields = [*ComparisonSerializer.Meta.fields, "result"]

    @extend_schema_field(JudgedResultSerializer)
    def get_result(self, comparison: Comparison) -> Any:
        return JudgedResultSerializer(result_of(comparison)).data


class NextPairSerializer(serializers.Serializer):
    id = serializers.IntegerField(allow_null=True, help_text="Null if nothing waits for you.")
    image = serializers.IntegerField(required=False)
    left = serializers.CharField(required=False)
    right = serializers.CharField(required=False)


class JudgementSerializer(Body):
    choice = serializers.ChoiceField(services.CHOICES)
    false = serializers.ListField(
        child=serializers.ChoiceField(["left", "right"]),
        default=list,
        help_text="Those that say something false.",
    )


class Comparisons(DatasetView):
    pagination_class = NewestFirstPagination

    @extend_schema(responses=ComparisonSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's blind comparisons, newest first."""
        return self.paginated(self.dataset.comparisons.all(), ComparisonSerializer)

    @extend_schema(request=NewComparisonSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Start a blind comparison of two or more captioners."""
        values = validate_request(NewComparisonSerializer, request)
        job = services.start_comparison(dataset=self.dataset, user=self.user, **values)
        return started(job, COMPARISON.params_of(job).comparison)


class ComparisonDetail(RowView[Comparison]):
    rows = Comparison.objects.select_related("job")

    @extend_schema(responses=ComparisonDetailSerializer)
    def get(self, request: Request, comparison_id: int) -> Response:
        """A comparison with its result so far."""
        return Response(ComparisonDetailSerializer(self.row).data)

    @extend_schema(request=OpeningSerializer, responses=ComparisonDetailSerializer)
    def put(self, request: Request, comparison_id: int) -> Response:
        """Close the comparison to further judgements, or open it again."""
        services.set_open(comparison=self.row, **validate_request(OpeningSerializer, request))
        return self.get(request, comparison_id)

    @extend_schema(responses=NO_CONTENT)
    def delete(self, request: Request, comparison_id: int) -> Response:
        """Delete a comparison with its judgements."""
        services.delete_comparison(comparison=self.row)
        return Response(status=204)


class NextPair(DatasetView):
    role = Role.ANNOTATOR

    @extend_schema(responses=NextPairSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The next two captions for you to judge."""
        if (pair := selectors.next_pair(self.dataset, self.user)) is None:
            return Response({"id": None})
        left, right = selectors.sides(pair, self.user)
        return Response({"id": pair.pk, "image": pair.image_id, "left": left.text, "right": right.text})


class PairJudgement(RowView[Pair]):
    role = Role.ANNOTATOR
    rows = Pair.objects.select_related("comparison__dataset")
    via = "comparison__dataset"

    @extend_schema(request=JudgementSerializer, responses=NO_CONTENT)
    def put(self, request: Request, pair_id: int) -> Response:
        """Judge a pair, or change your judgement."""
        services.judge(pair=self.row, user=self.user, **validate_request(JudgementSerializer, request))
        return Response(status=204)


urlpatterns = [
    path("datasets/<slug:slug>/comparisons/", Comparisons.as_view(), name="api-comparisons"),
    path("datasets/<slug:slug>/pairs/next/", NextPair.as_view(), name="api-next-pair"),
    path("comparisons/<int:comparison_id>/", ComparisonDetail.as_view(), name="api-comparison"),
    path("pairs/<int:pair_id>/judgement/", PairJudgement.as_view(), name="api-judgement"),
]
