from django.db.models import Prefetch, QuerySet
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework import generics, serializers

from datasets.access import get_dataset, person, visible_datasets
from datasets.api import ById
from datasets.browse.filters import ImageFilter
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


class ImageSerializer(serializers.ModelSerializer):
    url = serializers.CharField(source="view_url", read_only=True)
    captions = CaptionSerializer(source="live_captions", many=True, read_only=True)

    class Meta:
        model = Image
        fields = ["id", "name", "split", "width", "height", "url", "captions"]


class DatasetList(generics.ListAPIView):
    """The datasets that you can see."""

    serializer_class = DatasetSerializer
    pagination_class = ById
    queryset = Dataset.objects.none()  # tells the schema the model

    def get_queryset(self) -> QuerySet[Dataset]:
        return visible_datasets(person(self.request))


class ImageList(generics.ListAPIView):
    """A dataset's images with their submitted and approved captions."""

    serializer_class = ImageSerializer
    pagination_class = ById
    filter_backends = [DjangoFilterBackend]
    filterset_class = ImageFilter
    queryset = Image.objects.none()

    def get_queryset(self) -> QuerySet[Image]:
        if getattr(self, "swagger_fake_view", False):
            return self.queryset
        dataset = get_dataset(person(self.request), self.kwargs["slug"])
        live = Caption.objects.filter(status__in=Caption.LIVE).select_related("author").order_by("id")
        return dataset.images.prefetch_related(Prefetch("captions", live, to_attr="live_captions"))
