"""Datasets, images and captions as the API gives and takes them."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from datasets.browse.filters import ImageFilter
from datasets.browse.forms import SettingsForm
from datasets.browse.selectors import progress_by_split, total_progress
from datasets.core.api import Body, FiniteFloatField, IdField
from datasets.core.attributes import as_fields
from datasets.core.permissions import readable_captions
from datasets.models import Caption, Dataset, Image, Split, Suggestion, User
from datasets.models.images import rendition_url
from worker.db.id_lists import id_list


class DatasetSerializer(serializers.ModelSerializer):
    class Meta:
        model = Dataset
        fields = ["slug", "name", "description", "captions_per_image"]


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


class NewDatasetSerializer(Body):
    name = serializers.CharField(max_length=200)
    slug = serializers.SlugField(max_length=80, required=False, help_text="By default, made from the name.")
    description = serializers.CharField(required=False, allow_blank=True)


class ProgressSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="A split, or `all`.")
    images = serializers.IntegerField()
    captioned = serializers.IntegerField()
    captions = serializers.IntegerField()
    left = serializers.IntegerField(help_text="How many captions are still wanted.")


class DatasetDetailSerializer(DatasetSerializer):
    progress = serializers.SerializerMethodField()

    class Meta(DatasetSerializer.Meta):
        fields = ["id", *DatasetSerializer.Meta.fields, "guidelines", "progress"]

    @extend_schema_field(ProgressSerializer(many=True))
    def get_progress(self, dataset: Dataset) -> Any:
        splits = progress_by_split(dataset)
        return ProgressSerializer([total_progress(splits), *splits], many=True).data


class SettingsSerializer(Body, serializers.ModelSerializer):
    blind_splits = serializers.ListField(child=serializers.ChoiceField(Split.values), max_length=len(Split))
    members = serializers.SlugRelatedField(slug_field="username", many=True, queryset=User.objects.all())

    class Meta:
        model = Dataset
        fields = SettingsForm.Meta.fields


class MemberSerializer(serializers.ModelSerializer):
    class Meta:
        model = User
        fields = ["id", "username", "role"]


class NewMemberSerializer(Body):
    username = serializers.SlugRelatedField(slug_field="username", queryset=User.objects.all())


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


class StoredSuggestionSerializer(serializers.ModelSerializer):
    class Meta:
        model = Suggestion
        fields = ["text", "model", "confidence"]


class ImageSerializer(serializers.ModelSerializer):
    url = serializers.CharField(read_only=True, help_text="For a browser. A token uses `images/{id}/file/`.")
    captions = CaptionSerializer(many=True, read_only=True)
    excluded = serializers.BooleanField(required=False)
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
            "labels",
            "tags",
            "metadata",
            "suggestions",
        ]


def image_rows(images: QuerySet[Image]) -> QuerySet[Image, Any]:
    """Return what `image_payloads` needs of each image. Model instances would slow a list by a third."""
    return images.values("id", "name", "split", "width", "height", "sha256")


def image_payloads(
    rows: Sequence[dict[str, Any]], dataset: Dataset, user: User, *, details: bool
) -> list[dict[str, Any]]:
    """Fill `image_rows` out to the JSON that ImageSerializer describes, with as much as the user may read."""
    payloads = {row["id"]: row for row in rows}
    for pk, payload in payloads.items():
        payload |= {"url": rendition_url(pk, payload.pop("sha256"), "view"), "captions": []}
    live = readable_captions(user, dataset).filter(image_id__in=id_list(payloads), status__in=Caption.LIVE)
    fields = CaptionSerializer.Meta.fields
    columns = ["author__username" if name == "author" else name for name in fields]
    for values in live.order_by("id").values_list(*columns):
        caption = dict(zip(fields, values, strict=True))
        payloads[caption["image"]]["captions"].append(caption)
    if details:
        images = dataset.images.filter(id__in=id_list(payloads))
        for image in images.prefetch_related("labels", "attributes", "suggestions"):
            payloads[image.pk] |= _details(image, user)
    return list(payloads.values())


def image_payload(image: Image, user: User) -> dict[str, Any]:
    """Return one image's JSON, with its details."""
    row: Any = get_object_or_404(image_rows(Image.objects.all()), pk=image.pk)
    return image_payloads([row], image.dataset, user, details=True)[0]


def _details(image: Image, user: User) -> dict[str, Any]:
    is_blind = image.split in image.dataset.blind_splits and not user.is_admin
    metadata = as_fields((each.name, each.value) for each in image.attributes.all())
    labels = sorted(image.labels.all(), key=lambda label: label.pk)
    return {
        "excluded": image.excluded,
        "labels": [{"name": label.name, "box": label.box} for label in labels],
        "tags": metadata.pop("tags", []),
        "metadata": metadata,
        "suggestions": []
        if is_blind
        else StoredSuggestionSerializer(image.suggestions.all(), many=True).data,
    }


class FiltersField(serializers.DictField):
    """The grid's filters, by name. An unknown or empty one is refused, since it would match every image."""

    child = serializers.CharField()

    def to_internal_value(self, data: Any) -> dict[str, str]:
        filters = super().to_internal_value(data)
        if unknown := filters.keys() - ImageFilter.base_filters.keys():
            known = ", ".join(ImageFilter.base_filters)
            raise serializers.ValidationError(f"There is no filter {min(unknown)!r}. Choose from {known}.")
        return filters


class ImageChoiceSerializer(Body):
    images = serializers.ListField(child=IdField(), required=False, help_text="Their ids.")
    filters = FiltersField(required=False, help_text="In place of `images`. `{}` takes every image.")
