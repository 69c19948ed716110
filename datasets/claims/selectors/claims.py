"""The small reads that every claim and submit makes."""

from django.db.models import QuerySet

from datasets.models import Caption, Claim, Label, Suggestion
from worker.db.prepared import Prepared

MAX_BOXES = 500


@Prepared
def claim_by_id(pk: int) -> QuerySet[Claim]:
    return Claim.objects.filter(pk=pk)


@Prepared
def open_claims_on(image: int) -> QuerySet[Claim]:
    return Claim.objects.filter(image=image, state=Claim.State.OPEN).only("suggestions")


@Prepared
def undeleted_captions_of(image: int) -> QuerySet[Caption]:
    captions = Caption.objects.filter(image=image).exclude(status=Caption.Status.DELETED)
    return captions.only("text", "suggestion_text", "status", "author")


@Prepared
def suggestions_for(image: int) -> QuerySet[Suggestion]:
    return Suggestion.objects.filter(image=image).defer("created_at")


@Prepared
def labels_of(image: int) -> QuerySet[Label]:
    return Label.objects.filter(image=image).order_by("id")[:MAX_BOXES]
