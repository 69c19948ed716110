"""The API routes that run the audit and decide on its findings."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from captioning.audit.jobs import start_audit
from datasets.audit.fixes import choices, dismiss_finding, fix_finding, reopen_finding
from datasets.core.api import Body, DatasetView, RowView, validate_request
from datasets.models import Finding, Role
from worker.api import STARTED, started


class FindingSerializer(serializers.ModelSerializer):
    fixes = serializers.SerializerMethodField(
        help_text="What each possible `choice` does, the usual one first."
    )

    class Meta:
        model = Finding
        fields = ["id", "kind", "state", "score", "message", "images", "evidence", "fixes", "fix"]
        extra_kwargs = {"fix": {"help_text": "The activity that fixed it. Undoing that opens it again."}}

    def get_fixes(self, finding: Finding) -> dict[str, str]:
        return (
            dict(choices(finding, list(finding.images.all()))) if finding.state == Finding.State.OPEN else {}
        )


class FindingFilterSerializer(serializers.Serializer):
    kind = serializers.ChoiceField(Finding.Kind.values, required=False)
    state = serializers.ChoiceField(Finding.State.values, default=Finding.State.OPEN.value)


class FixSerializer(Body):
    choice = serializers.CharField(help_text="A key of the finding's `fixes`.")
    correction = serializers.CharField(
        required=False, help_text="For a typo: another word than the proposed."
    )


class Audits(DatasetView):
    role = Role.REVIEWER

    @extend_schema(request=None, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Look for duplicates, leaks between splits, wrong captions, typos and poor images."""
        return started(start_audit(dataset=self.dataset, user=self.user))


class Findings(DatasetView):
    role = Role.REVIEWER

    @extend_schema(parameters=[FindingFilterSerializer], responses=FindingSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """What the audit found. Within a kind, a higher score is worse."""
        findings = self.dataset.findings.filter(**validate_request(FindingFilterSerializer, request))
        return self.paginated(findings.prefetch_related("images"), FindingSerializer)


class FindingView(RowView[Finding]):
    role = Role.REVIEWER
    rows = Finding.objects.select_related("dataset")


class Fix(FindingView):
    @extend_schema(request=FixSerializer, responses=FindingSerializer)
    def post(self, request: Request, finding_id: int) -> Response:
        """Apply one of the finding's fixes."""
        fix_finding(finding=self.row, user=self.user, **validate_request(FixSerializer, request))
        return Response(FindingSerializer(self.row).data)


class Dismiss(FindingView):
    @extend_schema(request=None, responses=FindingSerializer)
    def post(self, request: Request, finding_id: int) -> Response:
        """Dismiss a finding. It stays dismissed in later audits."""
        dismiss_finding(finding=self.row)
        return Response(FindingSerializer(self.row).data)


class Reopen(FindingView):
    @extend_schema(request=None, responses=FindingSerializer)
    def post(self, request: Request, finding_id: int) -> Response:
        """Take a dismissal back."""
        reopen_finding(finding=self.row)
        return Response(FindingSerializer(self.row).data)


urlpatterns = [
    path("datasets/<slug:slug>/audits/", Audits.as_view(), name="api-audits"),
    path("datasets/<slug:slug>/findings/", Findings.as_view(), name="api-findings"),
    path("findings/<int:finding_id>/fix/", Fix.as_view(), name="api-finding-fix"),
    path("findings/<int:finding_id>/dismiss/", Dismiss.as_view(), name="api-finding-dismiss"),
    path("findings/<int:finding_id>/reopen/", Reopen.as_view(), name="api-finding-reopen"),
]
