"""A claim as the API and the editor get it."""

from typing import Any

from rest_framework import serializers

from datasets.annotation.selectors.claims import labels_of, undeleted_captions_of
from datasets.annotation.selectors.sentences import similar_captions
from datasets.models import Claim


def claim_payload(claim: Claim, *, with_completion: bool = False) -> dict[str, Any]:
    """Return a claim's JSON, as ClaimSerializer describes it. A serializer would double a claim's cost."""
    image, caption = claim.image, claim.caption
    image.dataset = claim.dataset  # This saves a query.
    others, labels = undeleted_captions_of(image=image.pk), labels_of(image=image.pk)
    is_blind = image.split in claim.dataset.blind_splits
    suggestions = [] if is_blind else _with_decoy(claim)
    good = (each["text"] for each in suggestions if each.get("prefill", True) and not each["taken"])
    readable = [other for other in others if not is_blind or other.author_id == claim.user_id]
    return {
        "id": claim.pk,
        "expires_at": claim.expires_at,
        "image": {
            "id": image.pk,
            "name": image.name,
            "width": image.width,
            "height": image.height,
            "url": image.view_url,
            "full_url": image.rendition_url("full"),
            "labels": [{"name": label.name, "box": label.box} for label in labels],
        },
        "blind": is_blind,
        "suggestions": suggestions,
        "prefill": next(good, None),
        "similar_captions": similar_captions(image) if with_completion and not is_blind else [],
        "other_captions": [other.text for other in readable if other.pk != claim.caption_id],
        "caption": caption and {"text": caption.text, "status": caption.status, "note": caption.note},
    }


def _with_decoy(claim: Claim) -> list[dict[str, Any]]:
    """In an attention check, the decoy comes first, and looks like the best real suggestion."""
    if claim.attention != Claim.Attention.SET or not claim.suggestions:
        return claim.suggestions
    return [claim.suggestions[0] | {"text": claim.decoy, "taken": False, "prefill": True}, *claim.suggestions]


class LabelSerializer(serializers.Serializer):
    name = serializers.CharField()
    box = serializers.ListField(child=serializers.FloatField(), allow_null=True)


class ClaimedImageSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    width = serializers.IntegerField()
    height = serializers.IntegerField()
    url = serializers.CharField()
    full_url = serializers.CharField()
    labels = LabelSerializer(many=True)


class SuggestionSerializer(serializers.Serializer):
    text = serializers.CharField()
    model = serializers.CharField()
    confidence = serializers.FloatField(allow_null=True)
    taken = serializers.BooleanField(help_text="Another slot of this image began from it.")
    prefill = serializers.BooleanField(required=False, help_text="It is good enough to stand in the box.")
    source_url = serializers.CharField(
        required=False, allow_null=True, help_text="A thumbnail of the image that it is borrowed from."
    )


class ClaimedCaptionSerializer(serializers.Serializer):
    text = serializers.CharField()
    status = serializers.CharField()
    note = serializers.CharField(allow_blank=True)


class ClaimSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    expires_at = serializers.DateTimeField()
    image = ClaimedImageSerializer()
    blind = serializers.BooleanField()
    suggestions = SuggestionSerializer(many=True)
    prefill = serializers.CharField(allow_null=True, help_text="The text for the box, if any is good enough.")
    similar_captions = serializers.ListField(
        child=serializers.ListField(), help_text="[text, weight] pairs for completion, if you ask for them."
    )
    other_captions = serializers.ListField(child=serializers.CharField())
    caption = ClaimedCaptionSerializer(
        allow_null=True, help_text="Once submitted, or when returned for rework."
    )


class NoWorkSerializer(serializers.Serializer):
    id = serializers.IntegerField(allow_null=True)
    reason = serializers.CharField()
    code = serializers.CharField()
