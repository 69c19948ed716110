"""Datasets and their members as the API gives and takes them."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from datasets.core.api import Body
from datasets.core.progress import progress_by_split, total_progress
from datasets.models import Dataset, Split, User
from datasets.settings.forms import SettingsForm


class DatasetSerializer(serializers.ModelSerializer):
    class Meta:
        model = Dataset
        fields = ["slug", "name", "description", "captions_per_image"]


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
    derived_from = serializers.CharField(source="source.slug", allow_null=True, read_only=True)

    class Meta(DatasetSerializer.Meta):
        fields = [
            "id",
            *DatasetSerializer.Meta.fields,
            "language",
            "style",
            "derived_from",
            "guidelines",
            "progress",
        ]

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
