"""The API routes for people and their tokens."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from datasets.core.api import NO_CONTENT, Body, ScopedView, validate_request
from datasets.models import Dataset, Role, User
from moco_site.models import ApiToken
from moco_site.people.services import (
    MAX_TOKEN_DAYS,
    TOKEN_DAYS,
    create_token,
    create_user,
    password_link,
    revoke_token,
    update_user,
)


class TokenSerializer(serializers.ModelSerializer):
    class Meta:
        model = ApiToken
        fields = ["id", "prefix", "created_at", "expires_at", "last_used_at"]


class PersonSerializer(Body, serializers.ModelSerializer):
    datasets = serializers.SlugRelatedField(slug_field="slug", many=True, queryset=Dataset.objects.all())
    tokens = TokenSerializer(many=True, read_only=True)

    class Meta:
        model = User
        fields = ["id", "username", "role", "is_active", "datasets", "tokens"]
        read_only_fields = ["username"]


class NewPersonSerializer(Body):
    username = serializers.CharField(max_length=150, source="name")
    role = serializers.ChoiceField(Role.values, default=Role.ANNOTATOR.value)
    password = serializers.CharField(
        required=False, trim_whitespace=False, help_text="Leave it out, and send them a password link."
    )
    datasets = serializers.SlugRelatedField(
        slug_field="slug", many=True, queryset=Dataset.objects.all(), required=False
    )


class LinkSerializer(serializers.Serializer):
    link = serializers.CharField()


class TokenLifeSerializer(Body):
    days = serializers.IntegerField(
        min_value=0, max_value=MAX_TOKEN_DAYS, default=TOKEN_DAYS, help_text="Until it expires. 0 is never."
    )


class NewTokenSerializer(serializers.Serializer):
    token = serializers.CharField(help_text="It is shown only once.")


class Me(ScopedView):
    role = Role.ANNOTATOR

    @extend_schema(responses=PersonSerializer)
    def get(self, request: Request) -> Response:
        """Who you are, and your tokens."""
        return Response(PersonSerializer(self.user).data)


class People(ScopedView):
    @extend_schema(responses=PersonSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Everyone who has an account."""
        return self.paginated(User.objects.prefetch_related("datasets", "tokens"), PersonSerializer)

    @extend_schema(request=NewPersonSerializer, responses={201: PersonSerializer})
    def post(self, request: Request) -> Response:
        """Add a person."""
        return Response(
            PersonSerializer(create_user(**validate_request(NewPersonSerializer, request))).data, status=201
        )


class Person(ScopedView):
    @extend_schema(responses=PersonSerializer)
    def get(self, request: Request, user_id: int) -> Response:
        """One person's account."""
        return Response(PersonSerializer(get_object_or_404(User, pk=user_id)).data)

    @extend_schema(request=PersonSerializer, responses=PersonSerializer)
    def patch(self, request: Request, user_id: int) -> Response:
        """Change a person's role or datasets, or stop them from signing in."""
        person = get_object_or_404(User, pk=user_id)
        stored: dict[str, Any] = {
            "role": person.role,
            "is_active": person.is_active,
            "datasets": person.datasets.all(),
        }
        update_user(user=person, **stored | validate_request(PersonSerializer, request, partial=True))
        return self.get(request, user_id)


class PasswordLink(ScopedView):
    @extend_schema(request=None, responses={201: LinkSerializer})
    def post(self, request: Request, user_id: int) -> Response:
        """Make a link at which the person chooses a password. It works once, and voids earlier links."""
        link = password_link(get_object_or_404(User, pk=user_id))
        return Response({"link": request.build_absolute_uri(link)}, status=201)


class Tokens(ScopedView):
    role = Role.ANNOTATOR

    @extend_schema(request=TokenLifeSerializer, responses={201: NewTokenSerializer})
    def post(self, request: Request) -> Response:
        """Make another token for yourself."""
        token = create_token(user=self.user, **validate_request(TokenLifeSerializer, request))
        return Response({"token": token}, status=201)


class Token(ScopedView):
    role = Role.ANNOTATOR

    @extend_schema(responses=NO_CONTENT)
    def delete(self, request: Request, token_id: int) -> Response:
        """Revoke one of your tokens. An admin may revoke anyone's."""
        revoke_token(user=self.user, token_id=token_id)
        return Response(status=204)


urlpatterns = [
    path("me/", Me.as_view(), name="api-me"),
    path("people/", People.as_view(), name="api-people"),
    path("people/<int:user_id>/", Person.as_view(), name="api-person"),
    path("people/<int:user_id>/password-link/", PasswordLink.as_view(), name="api-password-link"),
    path("tokens/", Tokens.as_view(), name="api-tokens"),
    path("tokens/<int:token_id>/", Token.as_view(), name="api-token"),
]
