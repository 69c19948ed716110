"""The API routes for captions, their review, and flags."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.claims.services.editing import edit_caption
from datasets.claims.services.submissions import add_caption
from datasets.core.api import NO_CONTENT, Body, DatasetView, IdField, ImageView, RowView, validate_request
from datasets.core.permissions import require_readable
from datasets.core.serializers import CaptionSerializer, caption_payload
from datasets.edits.captions import history
from datasets.models import Caption, Flag, Role
from datasets.review.forms import QueueFilterForm
from datasets.review.risk import Risk
from datasets.review.selectors import QUEUES, narrowed, open_flags, waiting_captions
from datasets.review.services import answer_flags, approve_all, decide, resolve_flags

MAX_RISKIEST = 500


class VersionSerializer(serializers.Serializer):
    version = serializers.IntegerField()
    text = serializers.CharField()
    status = serializers.CharField()
    note = serializers.CharField()
    changed_by = serializers.CharField(allow_null=True)
    changed_at = serializers.DateTimeField()


class CaptionHistorySerializer(CaptionSerializer):
    history = serializers.SerializerMethodField()

    class Meta(CaptionSerializer.Meta):
        fields = [*CaptionSerializer.Meta.fields, "history"]

    @extend_schema_field(VersionSerializer(many=True))
    def get_history(self, caption: Caption) -> Any:
        return VersionSerializer(history(caption), many=True).data


class SeenSerializer(Body):
    version = IdField(help_text="The version that you saw. If there is a later one, the answer is 409.")


class CaptionEditSerializer(SeenSerializer):
    text = serializers.CharField()


class NewCaptionSerializer(Body):
    text = serializers.CharField()


class DecisionSerializer(SeenSerializer):
    action = serializers.ChoiceField(["approve", "fix", "return", "delete"])
    text = serializers.CharField(required=False, help_text="For `fix`.")
    note = serializers.CharField(required=False, max_length=2000, help_text="For `return`.")


class QueueSerializer(serializers.Serializer):
    queue = serializers.ChoiceField(list(QUEUES), default="sample")
    author = serializers.CharField(required=False, help_text="A username.")
    batch = IdField(required=False)


class RiskQuerySerializer(QueueSerializer):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_RISKIEST, default=100)


class RiskyCaptionSerializer(CaptionSerializer):
    risks = serializers.ListField(child=serializers.CharField(), help_text="Its signs of careless work.")

    class Meta(CaptionSerializer.Meta):
        fields = [*CaptionSerializer.Meta.fields, "risks"]


class RiskiestSerializer(serializers.Serializer):
    results = RiskyCaptionSerializer(many=True)


class SeenCaptionSerializer(SeenSerializer):
    id = IdField()


class ApprovalSerializer(Body):
    captions = serializers.ListField(child=SeenCaptionSerializer(), max_length=500)


class ApprovedSerializer(serializers.Serializer):
    approved = serializers.IntegerField()
    changed = serializers.IntegerField(help_text="These had a later version, and stayed as they are.")


class FlagSerializer(serializers.ModelSerializer):
    user = serializers.CharField()

    class Meta:
        model = Flag
        fields = ["id", "image", "user", "reason", "created_at"]


class ResolutionSerializer(Body):
    exclude = serializers.BooleanField(help_text="Exclude the image, or else put it back in the queue.")
    answer = serializers.CharField(required=False, help_text="For the people who flagged it.")


class AnswerSerializer(Body):
    answer = serializers.CharField()


class CaptionView(RowView[Caption]):
    rows = Caption.objects.select_related("image__dataset")
    via = "image__dataset"

    def authorize(self, role: str) -> None:
        super().authorize(role)
        require_readable(self.user, self.row)


class CaptionDetail(CaptionView):
    role = Role.ANNOTATOR

    @extend_schema(responses=CaptionHistorySerializer)
    def get(self, request: Request, caption_id: int) -> Response:
        """A caption with all its versions, newest first."""
        return Response(CaptionHistorySerializer(self.row).data)

    @extend_schema(request=CaptionEditSerializer, responses=CaptionSerializer)
    def put(self, request: Request, caption_id: int) -> Response:
        """Change a caption's text, or restore an earlier one. Annotators change only their own."""
        values = validate_request(CaptionEditSerializer, request)
        return self._edit(expected_version=values["version"], text=values["text"])

    @extend_schema(parameters=[SeenSerializer], responses={200: CaptionSerializer})
    def delete(self, request: Request, caption_id: int) -> Response:
        """Mark a caption as deleted. Its history stays."""
        version = validate_request(SeenSerializer, request)["version"]
        return self._edit(expected_version=version, status=Caption.Status.DELETED)

    def _edit(self, **change: Any) -> Response:
        return Response(caption_payload(edit_caption(caption=self.row, user=self.user, **change)))


class Decision(CaptionView):
    role = Role.REVIEWER

    @extend_schema(request=DecisionSerializer, responses=CaptionSerializer)
    def post(self, request: Request, caption_id: int) -> Response:
        """Approve, fix, return or delete a caption."""
        values = validate_request(DecisionSerializer, request)
        return Response(caption_payload(decide(caption=self.row, user=self.user, **values)))


class QueueView(DatasetView):
    role = Role.REVIEWER

    def waiting(self, query: dict[str, Any]) -> QuerySet[Caption]:
        asked = QueueFilterForm(query, self.dataset).asked()
        captions = waiting_captions(self.dataset, self.user, query["queue"]).select_related("author")
        return narrowed(captions, author=asked["author"], batch=asked["batch"])


class Riskiest(QueueView):
    @extend_schema(parameters=[RiskQuerySerializer], responses=RiskiestSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The captions of a review queue that are most likely to be bad, riskiest first."""
        query = validate_request(RiskQuerySerializer, request)
        risk = Risk(self.dataset)
        captions = list(risk.riskiest_first(self.waiting(query))[: query["limit"]])
        risk.explain(captions)
        return Response(RiskiestSerializer({"results": captions}).data)


class Review(QueueView):
    @extend_schema(parameters=[QueueSerializer], responses=CaptionSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The captions in one of the review queues."""
        return self.paginated(self.waiting(validate_request(QueueSerializer, request)), CaptionSerializer)

    @extend_schema(request=ApprovalSerializer, responses=ApprovedSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Approve several captions."""
        versions = {
            caption["id"]: caption["version"]
            for caption in validate_request(ApprovalSerializer, request)["captions"]
        }
        approved, changed = approve_all(dataset=self.dataset, user=self.user, versions=versions)
        return Response({"approved": approved, "changed": changed})


class Flags(DatasetView):
    role = Role.REVIEWER

    @extend_schema(responses=FlagSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The flags that wait for a reviewer."""
        return self.paginated(open_flags(self.dataset).select_related("user"), FlagSerializer)


class ResolveFlags(ImageView):
    role = Role.REVIEWER

    @extend_schema(request=ResolutionSerializer, responses=NO_CONTENT)
    def post(self, request: Request, image_id: int) -> Response:
        """Close an image's flags."""
        resolve_flags(image=self.row, user=self.user, **validate_request(ResolutionSerializer, request))
        return Response(status=204)


class AnswerFlags(ImageView):
    role = Role.REVIEWER

    @extend_schema(request=AnswerSerializer, responses=NO_CONTENT)
    def post(self, request: Request, image_id: int) -> Response:
        """Answer an image's flags, and leave them open."""
        answer_flags(image=self.row, user=self.user, **validate_request(AnswerSerializer, request))
        return Response(status=204)


class ImageCaptions(ImageView):
    role = Role.ANNOTATOR

    @extend_schema(request=NewCaptionSerializer, responses={201: CaptionSerializer})
    def post(self, request: Request, image_id: int) -> Response:
        """Caption an image that has a free slot, outside the queue's order."""
        caption = add_caption(
            image=self.row, user=self.user, **validate_request(NewCaptionSerializer, request)
        )
        return Response(caption_payload(caption), status=201)


urlpatterns = [
    path("datasets/<slug:slug>/review/", Review.as_view(), name="api-review"),
    path("datasets/<slug:slug>/review/riskiest/", Riskiest.as_view(), name="api-riskiest"),
    path("images/<int:image_id>/flags/answer/", AnswerFlags.as_view(), name="api-flags-answer"),
    path("images/<int:image_id>/captions/", ImageCaptions.as_view(), name="api-image-captions"),
    path("datasets/<slug:slug>/flags/", Flags.as_view(), name="api-flags"),
    path("images/<int:image_id>/flags/resolve/", ResolveFlags.as_view(), name="api-flags-resolve"),
    path("captions/<int:caption_id>/", CaptionDetail.as_view(), name="api-caption"),
    path("captions/<int:caption_id>/decide/", Decision.as_view(), name="api-caption-decide"),
]
