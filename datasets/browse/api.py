from typing import Any

from django.db.models import QuerySet
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.browse.filters import ImageFilter, unsearchable_splits
from datasets.core.api import IdCursorPagination
from datasets.core.permissions import current_user, get_dataset, readable_captions, visible_datasets
from datasets.models import Caption, Dataset, Image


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


class ImageSerializer(serializers.ModelSerializer):
    url = serializers.CharField(read_only=True)
    captions = CaptionSerializer(many=True, read_only=True)

    class Meta:
        model = Image
        fields = ["id", "name", "split", "width", "height", "url", "captions"]


class DatasetList(generics.ListAPIView):
    """The datasets that you can see."""

    serializer_class = DatasetSerializer
    pagination_class = IdCursorPagination
    queryset = Dataset.objects.none()  # tells the schema the model

    def get_queryset(self) -> QuerySet[Dataset]:
        return visible_datasets(current_user(self.request))


class ImageList(generics.ListAPIView):
    """A dataset's images with their submitted and approved captions."""

    serializer_class = ImageSerializer
    pagination_class = IdCursorPagination
    filter_backends = [DjangoFilterBackend]
    filterset_class = ImageFilter
    queryset = Image.objects.none()

    def get_queryset(self) -> QuerySet[Image]:
        if getattr(self, "swagger_fake_view", False):
            return self.queryset
        user = current_user(self.request)
        self.dataset = get_dataset(user, self.kwargs["slug"])
        hidden = unsearchable_splits(self.dataset, user, self.request.query_params)
        return self.dataset.images.exclude(split__in=hidden)

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        images = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or []
        shown = ("id", "name", "split", "width", "height")
        rows = {
            image.pk: {
                **{name: getattr(image, name) for name in shown},
                "url": image.view_url,
                "captions": [],
            }
            for image in images
        }
        readable = readable_captions(current_user(request), self.dataset)
        live = readable.filter(image__in=list(rows), status__in=Caption.LIVE).order_by("id")
        fields = CaptionSerializer.Meta.fields
        for values in live.values_list(
            *("author__username" if name == "author" else name for name in fields)
        ):
            caption = dict(zip(fields, values, strict=True))
            rows[caption["image"]]["captions"].append(caption)
        return self.get_paginated_response(list(rows.values()))
