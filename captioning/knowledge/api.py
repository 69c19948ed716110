"""The API routes for the knowledge store, which all datasets share."""

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from captioning.knowledge.services import make_entry, save_entries, start_filling
from captioning.models import KnowledgeEntry
from datasets.core.api import NO_CONTENT, Body, DatasetView, ScopedView, validate_request
from worker.api import STARTED, started


class EntrySerializer(Body):
    id = serializers.IntegerField(read_only=True)
    label = serializers.CharField()  # type: ignore[assignment]
    sentences = serializers.ListField(child=serializers.CharField())
    source = serializers.CharField(default="", allow_blank=True)  # type: ignore[assignment]
    licence = serializers.CharField(default="", allow_blank=True)


class FillSerializer(Body):
    source = serializers.ChoiceField(["WordNet", "Wikipedia"])  # type: ignore[assignment]
    contact = serializers.CharField(required=False, help_text="For Wikipedia: your email or web address.")
    cnn_labels = serializers.BooleanField(default=True, help_text="For Wikipedia: also ImageNet's labels.")


class Entries(ScopedView):
    @extend_schema(responses=EntrySerializer(many=True))
    def get(self, request: Request) -> Response:
        """The entries of the knowledge store."""
        return self.paginated(KnowledgeEntry.objects.all(), EntrySerializer)

    @extend_schema(request=EntrySerializer, responses={201: EntrySerializer})
    def post(self, request: Request) -> Response:
        """Save an entry, in place of any for the same label."""
        entry = make_entry(**validate_request(EntrySerializer, request), origin=KnowledgeEntry.Origin.ADMIN)
        save_entries(entries=[entry])
        return Response(EntrySerializer(KnowledgeEntry.objects.get(key=entry.key)).data, status=201)


class Entry(ScopedView):
    @extend_schema(responses=NO_CONTENT)
    def delete(self, request: Request, entry_id: int) -> Response:
        """Delete an entry."""
        get_object_or_404(KnowledgeEntry, pk=entry_id).delete()
        return Response(status=204)


class Fill(DatasetView):
    @extend_schema(request=FillSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Fill the store with sentences about this dataset's labels."""
        values = validate_request(FillSerializer, request)
        return started(
            start_filling(dataset=self.dataset, source=values.pop("source"), options=values, user=self.user)
        )


urlpatterns = [
    path("knowledge/", Entries.as_view(), name="api-knowledge"),
    path("knowledge/<int:entry_id>/", Entry.as_view(), name="api-knowledge-entry"),
    path("datasets/<slug:slug>/knowledge/fill/", Fill.as_view(), name="api-knowledge-fill"),
]
