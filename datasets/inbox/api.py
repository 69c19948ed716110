"""The API routes for the inbox."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import NO_CONTENT, ScopedView
from datasets.inbox import selectors, services
from datasets.models import Role


class InboxItemSerializer(serializers.Serializer):
    title = serializers.CharField()
    text = serializers.CharField()
    place = serializers.CharField()
    url = serializers.CharField()
    time = serializers.DateTimeField()
    is_new = serializers.BooleanField()


class TodoSerializer(serializers.Serializer):
    dataset = serializers.CharField()
    text = serializers.CharField()
    url = serializers.CharField()


class InboxSerializer(serializers.Serializer):
    results = InboxItemSerializer(many=True)
    waiting = TodoSerializer(many=True)


class Inbox(ScopedView):
    role = Role.ANNOTATOR

    @extend_schema(responses=InboxSerializer)
    def get(self, request: Request) -> Response:
        """Your messages, newest first, and the work that waits for you."""
        waiting = [
            {"dataset": dataset.slug, "text": todo.text, "url": todo.url}
            for dataset, todos in selectors.waiting_work(self.user)
            for todo in todos
        ]
        return Response(InboxSerializer({"results": selectors.inbox(self.user), "waiting": waiting}).data)


class InboxRead(ScopedView):
    role = Role.ANNOTATOR

    @extend_schema(request=None, responses=NO_CONTENT)
    def post(self, request: Request) -> Response:
        """Mark everything in your inbox as read."""
        services.mark_inbox_read(user=self.user)
        return Response(status=204)


urlpatterns = [
    path("inbox/", Inbox.as_view(), name="api-inbox"),
    path("inbox/read/", InboxRead.as_view(), name="api-inbox-read"),
]
