"""Datasets, images and captions as the API gives and takes them."""

from collections.abc import Sequence
from typing import Any

from django.db.models import prefetch_related_objects
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from datasets.browse.filters import ImageFilter
from datasets.browse.forms import SettingsForm
from datasets.browse.selectors import progress_by_split, total_progress
from datasets.core.api import Body, FiniteFloatField, IdField
from datasets.core.attributes import as_fields
from datasets.core.permissions import readable_captions
from datasets.models import Caption, Dataset, Image, Split, Suggestion, User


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


def image_payloads(
    images: Sequence[Image], dataset: Dataset, user: User, *, details: bool
) -> list[dict[str, Any]]:
    """Return the JSON that ImageSerializer describes, with as much as the user may read."""
    shown = ("id", "name", "split", "width", "height")
    rows = {
        image.pk: {**{name: getattr(image, name) for name in shown}, "url": image.view_url, "captions": []}
        for image in images
    }
    live = readable_captions(user, dataset).filter(image__in=list(rows), status__in=Caption.LIVE)
    fields = CaptionSerializer.Meta.fields
    columns = ["author__username" if name == "author" else name for name in fields]
    for values in live.order_by("id").values_list(*columns):
        caption = dict(zip(fields, values, strict=True))
        rows[caption["image"]]["captions"].append(caption)
    if details:
        prefetch_related_objects(images, "labels", "attributes", "suggestions")
        for image in images:
            metadata = as_fields((each.name, each.value) for each in image.attributes.all())
            is_blind = image.split in dataset.blind_splits and not user.is_admin
            labels = sorted(image.labels.all(), key=lambda label: label.pk)
            rows[image.pk] |= {
                "excluded": image.excluded,
                "labels": [{"name": label.name, "box": label.box} for label in labels],
                "tags": metadata.pop("tags", []),
                "metadata": metadata,
                "suggestions": []
                if is_blind
                else StoredSuggestionSerializer(image.suggestions.all(), many=True).data,
            }
    return list(rows.values())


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
