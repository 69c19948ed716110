"""Why a claim may no longer stand. Resuming, renewing and submitting all ask this."""

from enum import StrEnum

from django.db.models import Exists, F, OuterRef, QuerySet

from datasets.models import Assignment, Caption, Claim, Dataset, Flag
from worker.db.prepared import Prepared


class Withdrawal(StrEnum):
    FLAGGED = "Someone flagged this image, so it waits for a reviewer."
    EXCLUDED = "This image was excluded from the dataset."
    ASSIGNED = "This image was assigned to someone else."
    BLIND = "This image is now captioned blind, and will come again without suggestions."
    DECIDED = "This caption no longer waits for your changes."


def with_rules(claims: QuerySet[Claim]) -> QuerySet[Claim]:
    """Add to each claim the facts that `withdrawal` reads."""
    assignments = Assignment.objects.filter(image=OuterRef("image"))
    return claims.annotate(
        split=F("image__split"),
        is_excluded=F("image__excluded"),
        is_flagged=Exists(Flag.objects.filter(image=OuterRef("image"), resolved_at=None)),
        is_assigned=Exists(assignments),
        is_assignee=Exists(assignments.filter(user=OuterRef("user"))),
        caption_status=F("caption__status"),
    )


@Prepared
def claim_with_rules(pk: int) -> QuerySet[Claim]:
    return with_rules(Claim.objects.filter(pk=pk))


@Prepared
def open_claims_with_rules(dataset: int, user: int) -> QuerySet[Claim]:
    return with_rules(Claim.objects.filter(dataset=dataset, user=user, state=Claim.State.OPEN))


def withdrawal(dataset: Dataset, claim: Claim) -> Withdrawal | None:
    """Return why a claim from `with_rules` is taken from its person, or None if it stands."""
    facts = vars(claim)
    if facts["is_flagged"]:
        return Withdrawal.FLAGGED
    if facts["is_excluded"]:
        return Withdrawal.EXCLUDED
    if claim.state == Claim.State.SUBMITTED:
        return None
    if claim.is_rework:
        return None if facts["caption_status"] == Caption.Status.RETURNED else Withdrawal.DECIDED
    if facts["is_assigned"] and not facts["is_assignee"]:
        return Withdrawal.ASSIGNED
    if facts["split"] in dataset.blind_splits and (claim.had_help or claim.suggestions):
        return Withdrawal.BLIND
    return None


def withdrawals(dataset: Dataset, claims: QuerySet[Claim]) -> dict[int, Withdrawal]:
    """Map the id of each of the claims that no longer stands to the reason."""
    return {claim.pk: reason for claim in with_rules(claims) if (reason := withdrawal(dataset, claim))}
