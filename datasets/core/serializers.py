"""Images and captions as the API gives them."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Prefetch, QuerySet
from django.shortcuts import get_object_or_404
from rest_framework import serializers

from datasets.core.api import Body, FiniteFloatField
from datasets.core.attributes import as_fields
from datasets.core.borrowing import readable_suggestions
from datasets.core.permissions import readable_captions
from datasets.models import Caption, Dataset, Image, Label, Suggestion, User
from datasets.models.images import rendition_url
from worker.db.id_lists import id_list


class CaptionSerializer(serializers.ModelSerializer):
    author = serializers.CharField(allow_null=True, read_only=True)

    class Meta:
        model = Caption
        fields = ["id", "image", "text", "status", "origin", "author", "version"]


def caption_payload(caption: Caption) -> dict[str, Any]:
    """Return a caption's JSON, as CaptionSerializer describes it. A serializer would double the cost."""
    related = {"image": caption.image_id, "author": caption.author and caption.author.username}
    fields = CaptionSerializer.Meta.fields
    return {name: related[name] if name in related else getattr(caption, name) for name in fields}


class ImageLabelSerializer(Body):
    name = serializers.CharField()
    box = serializers.ListField(
        child=FiniteFloatField(),
        min_length=4,
        max_length=4,
        allow_null=True,
        default=None,
        help_text="xmin, ymin, xmax and ymax, in upright pixels.",
    )
    is_crowd = serializers.BooleanField(required=False, help_text="True for a box around a group of objects.")


class BoxesField(serializers.ListField):
    """Boxes, each xmin, ymin, xmax and ymax, in upright pixels."""

    child = serializers.ListField(child=FiniteFloatField(), min_length=4, max_length=4)


class StoredSuggestionSerializer(serializers.ModelSerializer):
    class Meta:
        model = Suggestion
        fields = ["text", "model", "confidence"]


class ImageSerializer(serializers.ModelSerializer):
    url = serializers.CharField(read_only=True, help_text="For a browser. A token uses `images/{id}/file/`.")
    captions = CaptionSerializer(many=True, read_only=True)
    excluded = serializers.BooleanField(required=False)
    privacy_checked = serializers.BooleanField(required=False)
    redactions = BoxesField(required=False, help_text="The regions that are hidden.")
    labels = ImageLabelSerializer(many=True, required=False)
    tags = serializers.ListField(child=serializers.CharField(), required=False)
    metadata = serializers.DictField(child=serializers.CharField(), required=False)
    suggestions = StoredSuggestionSerializer(many=True, required=False)

    class Meta:
        model = Image
        fields = [
            "id",
            "name",
            "split",
            "width",
            "height",
            "url",
            "captions",
            "excluded",
            "privacy_checked",
            "redactions",
            "labels",
            "tags",
            "metadata",
            "suggestions",
        ]


def image_rows(images: QuerySet[Image]) -> QuerySet[Image, Any]:
    """Return what `image_payloads` needs of each image. Model instances would slow a list by a third."""
    return images.values("id", "name", "split", "width", "height", "sha256", "redactions")


def image_payloads(
    rows: Sequence[dict[str, Any]], dataset: Dataset, user: User, *, details: bool
) -> list[dict[str, Any]]:
    """Fill `image_rows` out to the JSON that ImageSerializer describes, with as much as the user may read."""
    payloads = {row["id"]: row for row in rows}
    for pk, payload in payloads.items():
        payload["url"] = rendition_url(pk, payload.pop("sha256"), payload.pop("redactions"), "view")
        payload["captions"] = []
    live = readable_captions(user, dataset).filter(image_id__in=id_list(payloads), status__in=Caption.LIVE)
    fields = CaptionSerializer.Meta.fields
    columns = ["author__username" if name == "author" else name for name in fields]
    for values in live.order_by("id").values_list(*columns):
        caption = dict(zip(fields, values, strict=True))
        payloads[caption["image"]]["captions"].append(caption)
    if details:
        images = dataset.images.filter(id__in=id_list(payloads))
        suggestions = Prefetch("suggestions", readable_suggestions(user, dataset))
        for image in images.prefetch_related("labels", "attributes", suggestions):
            payloads[image.pk] |= _details(image)
    return list(payloads.values())


def image_payload(image: Image, user: User) -> dict[str, Any]:
    """Return one image's JSON, with its details."""
    row: Any = get_object_or_404(image_rows(Image.objects.all()), pk=image.pk)
    return image_payloads([row], image.dataset, user, details=True)[0]


def _label_payload(label: Label) -> dict[str, Any]:
    payload = {"name": label.name, "box": label.box}
    return payload | {"is_crowd": True} if label.is_crowd else payload


def _details(image: Image) -> dict[str, Any]:
    metadata = as_fields((attribute.name, attribute.value) for attribute in image.attributes.all())
    labels = sorted(image.labels.all(), key=lambda label: label.pk)
    return {
        "excluded": image.excluded,
        "privacy_checked": image.privacy_checked,
        "redactions": image.redactions or [],
        "labels": [_label_payload(label) for label in labels],
        "tags": metadata.pop("tags", []),
        "metadata": metadata,
        "suggestions": StoredSuggestionSerializer(image.suggestions.all(), many=True).data,
    }
