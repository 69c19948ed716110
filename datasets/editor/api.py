from typing import Any

from django.db.models import Exists, OuterRef
from django.http import Http404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from datasets.claims.selectors.claims import claim_by_id
from datasets.claims.selectors.queue import NoWork
from datasets.claims.selectors.withdrawals import open_claims_with_rules, withdrawal, withdrawals
from datasets.claims.services.claims import claim_next, renew_claims, resumed_claims, skip_claim
from datasets.claims.services.submissions import amend_claim, submit_claim
from datasets.core.api import MAX_ID, FiniteFloatField, validate_request
from datasets.core.claims import end_claims
from datasets.core.permissions import current_user, get_dataset, visible_dataset
from datasets.core.serializers import CaptionSerializer, caption_payload
from datasets.editor.serializers import ClaimSerializer, NoWorkSerializer, claim_payload
from datasets.models import Caption, Claim, Flag

RECENT_CLAIMS = 10
COMPLETION = OpenApiParameter("completion", bool, description="Include `similar_captions`.")


class SubmitSerializer(serializers.Serializer):
    text = serializers.CharField(allow_blank=True)
    started_from = serializers.CharField(
        required=False,
        allow_blank=True,
        trim_whitespace=False,
        help_text="The suggestion that the text began as, or empty if none. Left out, it is inferred.",
    )
    seconds = FiniteFloatField(required=False, min_value=0, max_value=1_000_000, help_text="Working time.")


class AmendSerializer(serializers.Serializer):
    text = serializers.CharField(allow_blank=True)
    previous = serializers.CharField(help_text="The text that you saw. If it has changed, the answer is 409.")


class SkipSerializer(serializers.Serializer):
    reason = serializers.CharField(required=False, allow_blank=True, max_length=2000)
    flag = serializers.BooleanField(required=False)


class ClaimIdsSerializer(serializers.Serializer):
    claim_ids = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=MAX_ID), max_length=100
    )


class WithdrawalSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    reason = serializers.CharField()


class RenewalSerializer(ClaimIdsSerializer):
    withdrawn = WithdrawalSerializer(many=True, help_text="The claims whose image you should stop showing.")


def own_claim(request: Request, claim_id: int) -> Claim:
    user = current_user(request)
    claim = claim_by_id.first(pk=claim_id) if claim_id <= MAX_ID else None
    if claim is None or claim.user_id != user.pk:
        raise Http404("You have no such claim.")
    claim.user = user
    claim.dataset = visible_dataset(user, pk=claim.dataset_id)
    return claim


def _payload(request: Request, claim: Claim) -> dict[str, Any]:
    return claim_payload(claim, with_completion=request.query_params.get(COMPLETION.name) == "true")


class Claims(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("state", enum=["open", "submitted"]), COMPLETION],
        responses=ClaimSerializer(many=True),
    )
    def get(self, request: Request, slug: str) -> Response:
        """Your open claims, oldest first; or your last ten submits of unflagged images, newest first."""
        user = current_user(request)
        dataset = get_dataset(user, slug)
        if request.query_params.get("state") == Claim.State.SUBMITTED:
            submitted = dataset.claims.filter(user=user, state=Claim.State.SUBMITTED)
            flagged = Flag.objects.filter(image=OuterRef("image"), resolved_at=None)
            kept = submitted.filter(~Exists(flagged)).exclude(caption__status=Caption.Status.DELETED)
            claims = list(kept.select_related("image", "caption").order_by("-id")[:RECENT_CLAIMS])
        else:
            claims = resumed_claims(dataset=dataset, user=user)
        return Response([_payload(request, claim) for claim in claims])

    @extend_schema(
        request=None, parameters=[COMPLETION], responses={201: ClaimSerializer, 200: NoWorkSerializer}
    )
    def post(self, request: Request, slug: str) -> Response:
        """Claim the next image."""
        user = current_user(request)
        claim = claim_next(dataset=get_dataset(user, slug), user=user)
        if isinstance(claim, NoWork):
            return Response({"id": None, "reason": claim.message, "code": claim.value})
        return Response(_payload(request, claim), status=201)


class Renew(APIView):
    @extend_schema(responses=ClaimIdsSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """List the claims that you still hold, without extending them. It is cheap enough to ask often."""
        user = current_user(request)
        dataset = get_dataset(user, slug)
        held = open_claims_with_rules(dataset=dataset.pk, user=user.pk)
        return Response({"claim_ids": [claim.pk for claim in held if not withdrawal(dataset, claim)]})

    @extend_schema(request=ClaimIdsSerializer, responses=RenewalSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """Extend claims. The answer lists those that you still hold, and says why any was withdrawn."""
        user = current_user(request)
        dataset = get_dataset(user, slug)
        asked = validate_request(ClaimIdsSerializer, request)["claim_ids"]
        held = renew_claims(dataset=dataset, user=user, claim_ids=asked)
        lost = dataset.claims.filter(user=user, id__in=set(asked) - set(held))
        withdrawn = [{"id": pk, "reason": why.value} for pk, why in withdrawals(dataset, lost).items()]
        return Response({"claim_ids": held, "withdrawn": withdrawn})


class Release(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, claim_id: int) -> Response:
        """Give the claim back unanswered."""
        end_claims(claims=Claim.objects.filter(pk=own_claim(request, claim_id).pk))
        return Response(status=204)


class Submit(APIView):
    @extend_schema(request=SubmitSerializer, responses={201: CaptionSerializer, 200: CaptionSerializer})
    def post(self, request: Request, claim_id: int) -> Response:
        """Submit the caption. Sent again, it gives 200 and the same caption; with other text, 409."""
        claim = own_claim(request, claim_id)
        caption, is_new = submit_claim(claim=claim, **validate_request(SubmitSerializer, request))
        return Response(caption_payload(caption), status=201 if is_new else 200)


class Amend(APIView):
    @extend_schema(request=AmendSerializer, responses=CaptionSerializer)
    def post(self, request: Request, claim_id: int) -> Response:
        """Change the caption that you submitted to this claim."""
        caption = amend_claim(
            claim=own_claim(request, claim_id), **validate_request(AmendSerializer, request)
        )
        return Response(caption_payload(caption))


class Skip(APIView):
    @extend_schema(request=SkipSerializer, responses={204: None})
    def post(self, request: Request, claim_id: int) -> Response:
        """Pass the image over. That deletes a returned caption, unless `flag` holds it for a reviewer."""
        skip_claim(claim=own_claim(request, claim_id), **validate_request(SkipSerializer, request))
        return Response(status=204)
