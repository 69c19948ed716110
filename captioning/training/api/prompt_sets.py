"""The API routes for a dataset's own prompt sets."""

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from captioning.training.services.prompt_sets import delete_prompt_set, save_prompt_set
from datasets.core.api import NO_CONTENT, Body, DatasetView, validate_request


class PromptSetSerializer(Body):
    name = serializers.SlugField(max_length=60)
    prompts = serializers.ListField(child=serializers.CharField())


class PromptSets(DatasetView):
    @extend_schema(responses=PromptSetSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's own prompt sets, which the MAE methods take as the setting `prompts`."""
        return self.paginated(self.dataset.prompt_sets.all(), PromptSetSerializer)

    @extend_schema(request=PromptSetSerializer, responses={201: PromptSetSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Save a prompt set, in place of any of the same name."""
        values = validate_request(PromptSetSerializer, request)
        saved = save_prompt_set(dataset=self.dataset, name=values["name"], lines=values["prompts"])
        return Response(PromptSetSerializer(saved).data, status=201)


class PromptSetDetail(DatasetView):
    @extend_schema(responses=NO_CONTENT)
    def delete(self, request: Request, slug: str, name: str) -> Response:
        """Delete a prompt set. Models keep their own copies."""
        delete_prompt_set(
            dataset=self.dataset, name=get_object_or_404(self.dataset.prompt_sets, name=name).name
        )
        return Response(status=204)


urlpatterns = [
    path("datasets/<slug:slug>/prompt-sets/", PromptSets.as_view(), name="api-prompt-sets"),
    path("datasets/<slug:slug>/prompt-sets/<slug:name>/", PromptSetDetail.as_view(), name="api-prompt-set"),
]
