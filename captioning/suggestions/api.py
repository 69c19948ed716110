"""The API routes that make suggestions, take a team's own, and say how they are learned."""

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from captioning.captioners.registry import DEFAULT_CAPTIONER, list_captioners
from captioning.effort.jobs import HELD_OUT, start_replay
from captioning.learning.settings import change_learning
from captioning.models import Learning
from captioning.suggestions.forms import LearningForm
from captioning.suggestions.jobs.precaption import start_precaption
from captioning.suggestions.jobs.try_prompt import start_prompt_trial
from captioning.suggestions.services import push_suggestions
from captioning.training.services.current_model import choose_model, current_model
from datasets.core.api import Body, DatasetView, FiniteFloatField, IdField, validate_request
from datasets.models import Dataset, Split
from worker.api import STARTED, started

MAX_PUSHED = 5000


class CaptionerSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="What `model` takes in other routes.")
    label = serializers.CharField()  # type: ignore[assignment]
    oracle = serializers.BooleanField(help_text="It reads an image's own captions.")


class PrecaptionSerializer(Body):
    model = serializers.CharField(default=DEFAULT_CAPTIONER, help_text="A captioner's name or a model's id.")
    split = serializers.ChoiceField(
        Split.values, default="", help_text="By default, the images that still need captions."
    )


class PushedSuggestionSerializer(Body):
    image = IdField(required=False)
    name = serializers.CharField(
        required=False, trim_whitespace=False, help_text="In place of `image`: its file name."
    )
    text = serializers.CharField(allow_blank=True)
    confidence = FiniteFloatField(min_value=0, max_value=1, required=False, allow_null=True)


class PushSerializer(Body):
    model = serializers.CharField(max_length=100, help_text="The name that people see beside them.")
    suggestions = serializers.ListField(
        child=PushedSuggestionSerializer(),
        max_length=MAX_PUSHED,
        help_text="Best first. An image keeps five of each model's.",
    )


class PushedSerializer(serializers.Serializer):
    images = serializers.IntegerField()
    suggestions_added = serializers.IntegerField()


class LearningSerializer(Body, serializers.ModelSerializer):
    retrain_method = serializers.ChoiceField(["vlm", ""], help_text="Empty takes the current model's method.")
    start_from = serializers.SlugRelatedField(
        slug_field="slug", queryset=Dataset.objects.all(), allow_null=True
    )

    class Meta:
        model = Learning
        fields = LearningForm.Meta.fields
        extra_kwargs = {"endpoint_key": {"write_only": True}}


class CurrentModelSerializer(Body):
    model = IdField(allow_null=True)


class PromptTrialSerializer(Body):
    prompt = serializers.CharField(max_length=1000)
    model = serializers.CharField(default="", max_length=500, help_text="By default, the site's own.")


class ReplaySerializer(Body):
    split = serializers.ChoiceField(HELD_OUT, default=Split.TEST.value)


class Captioners(DatasetView):
    pagination_class = None

    @extend_schema(responses=CaptionerSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """What can pre-caption the dataset or be evaluated on it."""
        return Response(CaptionerSerializer(list_captioners(self.dataset), many=True).data)


class Precaptions(DatasetView):
    @extend_schema(request=PrecaptionSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Write suggestions with one captioner."""
        values = validate_request(PrecaptionSerializer, request)
        return started(start_precaption(dataset=self.dataset, user=self.user, **values))


class Suggestions(DatasetView):
    @extend_schema(request=PushSerializer, responses={201: PushedSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Store your own model's suggestions. They come first in the editor, and replace its earlier ones."""
        return Response(
            push_suggestions(dataset=self.dataset, **validate_request(PushSerializer, request)), status=201
        )


class LearningSettings(DatasetView):
    @extend_schema(responses=LearningSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """How the dataset's suggestions are made."""
        return Response(LearningSerializer(Learning.of(self.dataset)).data)

    @extend_schema(request=LearningSerializer, responses=LearningSerializer)
    def patch(self, request: Request, slug: str) -> Response:
        """Change the settings that you send."""
        change_learning(dataset=self.dataset, **validate_request(LearningSerializer, request, partial=True))
        return self.get(request, slug)


class CurrentModel(DatasetView):
    @extend_schema(responses=CurrentModelSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The id of the trained model that suggestions use."""
        model = current_model(self.dataset)
        return Response({"model": model and model.pk})

    @extend_schema(request=CurrentModelSerializer, responses=CurrentModelSerializer)
    def put(self, request: Request, slug: str) -> Response:
        """Choose the trained model that suggestions use, or null for none."""
        chosen = validate_request(CurrentModelSerializer, request)["model"]
        model = get_object_or_404(self.dataset.trained_models, pk=chosen) if chosen else None
        choose_model(dataset=self.dataset, model=model, user=self.user)
        return self.get(request, slug)


class PromptTrials(DatasetView):
    @extend_schema(request=PromptTrialSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Try a prompt of the vision-language model on a few images. The job's result has the captions."""
        values = validate_request(PromptTrialSerializer, request)
        return started(start_prompt_trial(dataset=self.dataset, user=self.user, **values))


class Replays(DatasetView):
    @extend_schema(request=ReplaySerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Count the keystrokes that the editor's help would save on a split, as `moco effort` does."""
        values = validate_request(ReplaySerializer, request)
        return started(start_replay(dataset=self.dataset, user=self.user, **values))


urlpatterns = [
    path("datasets/<slug:slug>/captioners/", Captioners.as_view(), name="api-captioners"),
    path("datasets/<slug:slug>/precaptions/", Precaptions.as_view(), name="api-precaptions"),
    path("datasets/<slug:slug>/suggestions/", Suggestions.as_view(), name="api-suggestions"),
    path("datasets/<slug:slug>/learning/", LearningSettings.as_view(), name="api-learning"),
    path("datasets/<slug:slug>/learning/model/", CurrentModel.as_view(), name="api-current-model"),
    path("datasets/<slug:slug>/learning/trials/", PromptTrials.as_view(), name="api-prompt-trials"),
    path("datasets/<slug:slug>/replays/", Replays.as_view(), name="api-replays"),
]
