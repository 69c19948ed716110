"""A claim as the API and the editor get it."""

from typing import Any

from rest_framework import serializers

from datasets.claims.selectors.claims import labels_of, undeleted_captions_of
from datasets.claims.services.attention import shown_offers
from datasets.core.suggestions import offer_payload, prefilled
from datasets.editor.selectors import similar_captions, source_captions
from datasets.models import Claim


def claim_payload(claim: Claim, *, with_completion: bool = False) -> dict[str, Any]:
    """Return a claim's JSON, as ClaimSerializer describes it. A serializer would double a claim's cost."""
    image = claim.image
    caption = claim.caption
    image.dataset = claim.dataset  # This saves a query.
    others = undeleted_captions_of(image=image.pk)
    labels = labels_of(image=image.pk)
    is_blind = image.split in claim.dataset.blind_splits
    offers = [] if is_blind else shown_offers(claim)
    in_box = prefilled(offers)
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
        "suggestions": [offer_payload(offer) for offer in offers],
        "prefill": in_box["text"] if in_box else None,
        "similar_captions": similar_captions(image) if with_completion and not is_blind else [],
        "other_captions": [other.text for other in readable if other.pk != claim.caption_id],
        "source_captions": source_captions(image),
        "caption": caption and {"text": caption.text, "status": caption.status, "note": caption.note},
    }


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


class DoubtSerializer(serializers.Serializer):
    start = serializers.IntegerField(help_text="Where the phrase starts in `text`, in Unicode code points.")
    end = serializers.IntegerField()
    alternatives = serializers.ListField(
        child=serializers.CharField(), help_text="Each can replace the phrase."
    )
    clause = serializers.ListField(
        child=serializers.IntegerField(),
        allow_null=True,
        help_text="The start and end of what can be dropped.",
    )


class SuggestionSerializer(serializers.Serializer):
    text = serializers.CharField()
    model = serializers.CharField()
    source = serializers.CharField(help_text="`model` in plain words.")  # type: ignore[assignment]
    confidence = serializers.FloatField(allow_null=True, help_text="For `auto`, the chance that it is true.")
    verdict = serializers.CharField(help_text="That chance in plain words, or “not checked”.")
    doubts = DoubtSerializer(many=True, help_text="The one or two least sure phrases, if any.")
    ending = serializers.CharField(allow_blank=True, help_text="Less sure words, to put for its full stop.")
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
    source_captions = serializers.ListField(
        child=serializers.CharField(), help_text="In a derived dataset, the image's captions in its source."
    )
    caption = ClaimedCaptionSerializer(
        allow_null=True, help_text="Once submitted, or when returned for rework."
    )


class NoWorkSerializer(serializers.Serializer):
    id = serializers.IntegerField(allow_null=True)
    reason = serializers.CharField()
    code = serializers.CharField()
