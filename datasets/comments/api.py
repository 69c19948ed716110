"""The API routes for an image's thread."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.comments import selectors, services
from datasets.core.api import Body, ImageView, validate_request
from datasets.models import Role


class CommentSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    author = serializers.CharField()
    kind = serializers.CharField(help_text="`comment`, `flag` or `answer`.")
    text = serializers.CharField()
    created_at = serializers.DateTimeField()


class AddedCommentSerializer(CommentSerializer):
    hidden_from = serializers.ListField(
        child=serializers.CharField(), help_text="Who cannot read it, because the image is captioned blind."
    )


class ThreadSerializer(serializers.Serializer):
    results = CommentSerializer(many=True)
    hidden = serializers.IntegerField(
        help_text="How many more there are, on an image that is captioned blind."
    )


class NewCommentSerializer(Body):
    text = serializers.CharField(help_text="`@name` puts it in that person's inbox.")


class Comments(ImageView):
    role = Role.ANNOTATOR

    @extend_schema(responses=ThreadSerializer)
    def get(self, request: Request, image_id: int) -> Response:
        """The image's comments that you may read, oldest first."""
        comments = selectors.thread(self.row, self.user)
        hidden = self.row.comments.count() - len(comments)
        return Response(ThreadSerializer({"results": comments, "hidden": hidden}).data)

    @extend_schema(request=NewCommentSerializer, responses={201: AddedCommentSerializer})
    def post(self, request: Request, image_id: int) -> Response:
        """Add a comment."""
        text = validate_request(NewCommentSerializer, request)["text"]
        comment = services.add_comment(image=self.row, user=self.user, text=text)
        hidden_from = selectors.hidden_from(comment)
        return Response({**CommentSerializer(comment).data, "hidden_from": hidden_from}, status=201)


urlpatterns = [
    path("images/<int:image_id>/comments/", Comments.as_view(), name="api-comments"),
]
