"""The API routes for the map, and for the image vectors that it and searches need."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from captioning.embeddings.jobs import start_vectors
from captioning.search.jobs import start_map
from datasets.core.api import DatasetView
from datasets.filtering.map_layout import SIDE, load_clusters, load_points
from datasets.models import Role
from worker.api import STARTED, started


class ClusterSerializer(serializers.Serializer):
    name = serializers.CharField()
    x = serializers.IntegerField()
    y = serializers.IntegerField()
    images = serializers.IntegerField()


class MapSerializer(serializers.Serializer):
    id = serializers.ListField(child=serializers.IntegerField(), help_text="The images' ids.")
    x = serializers.ListField(child=serializers.IntegerField(), help_text=f"From 0 to {SIDE}.")
    y = serializers.ListField(child=serializers.IntegerField())
    clusters = ClusterSerializer(many=True)


class Map(DatasetView):
    role = Role.REVIEWER

    @extend_schema(responses=MapSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """Where each image lies on the map. The lists are empty until it has been drawn."""
        points = load_points(self.dataset)
        columns = {column: points[column].tolist() for column in ("id", "x", "y")}
        return Response({**columns, "clusters": load_clusters(self.dataset)})

    @extend_schema(request=None, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Draw the map again."""
        return started(start_map(dataset=self.dataset, user=self.user))


class Vectors(DatasetView):
    @extend_schema(request=None, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Compute the missing image vectors now, so that the first search need not wait for them."""
        return started(start_vectors(self.dataset, self.user))


urlpatterns = [
    path("datasets/<slug:slug>/map/", Map.as_view(), name="api-map"),
    path("datasets/<slug:slug>/vectors/", Vectors.as_view(), name="api-vectors"),
]
