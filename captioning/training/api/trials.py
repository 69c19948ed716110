"""The API routes that try a model on one image."""

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from captioning.models import TrainedModel
from captioning.training.api.models import ModelView
from captioning.training.jobs.occlusion import start_occlusion
from captioning.training.jobs.preview import as_picture, start_try, uploaded_picture
from captioning.training.services.current_model import usable_models
from datasets.core.api import Body, IdField, validate_request
from datasets.core.storage import read_image
from datasets.models import Image
from moco_common.errors import MocoError
from worker.api import STARTED, started


class TrySerializer(Body):
    image = IdField(required=False, help_text="The id of an image in the model's dataset.")
    file = serializers.FileField(required=False, help_text="In place of `image`: one of your own.")
    guide = serializers.CharField(default="", max_length=300, help_text="For MAE: words to steer toward.")
    phrase = serializers.CharField(
        default="", max_length=300, help_text="For prefix models: a phrase to draw a heat map for."
    )


class OcclusionSerializer(Body):
    image = IdField()


def _image_of(model: TrainedModel, image_id: int) -> Image:
    return get_object_or_404(model.dataset.images, pk=image_id)


class TryModel(ModelView):
    @extend_schema(request=TrySerializer, responses=STARTED)
    def post(self, request: Request, model_id: int) -> Response:
        """Caption one image. The job's result has the captions."""
        values = validate_request(TrySerializer, request)
        file = values.pop("file", None)
        image_id = values.pop("image", None)
        if bool(file) == bool(image_id):
            raise MocoError("Give either an image or a file.")
        picture = (
            uploaded_picture(file) if file else as_picture(read_image(_image_of(self.row, image_id).sha256))
        )
        return started(start_try(model=self.row, picture=picture, user=self.user, **values))


class Occlusion(ModelView):
    @extend_schema(request=OcclusionSerializer, responses=STARTED)
    def post(self, request: Request, model_id: int) -> Response:
        """Find the parts of an image that the model's caption depends on. The job's result has the map."""
        image = _image_of(self.row, validate_request(OcclusionSerializer, request)["image"])
        if self.row not in usable_models(self.row.dataset):
            raise MocoError(f"{self.row} cannot caption this image.")
        return started(start_occlusion(model=self.row, image=image, user=self.user))


urlpatterns = [
    path("models/<int:model_id>/try/", TryModel.as_view(), name="api-model-try"),
    path("models/<int:model_id>/occlusion/", Occlusion.as_view(), name="api-occlusion"),
]
