"""The API routes that train, upload, download and delete models."""

from django.http import FileResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from captioning.ml.registry import METHODS, PRESETS, make_config
from captioning.models import TrainedModel
from captioning.training.jobs.upload import upload_model
from captioning.training.services.models import TRAIN, delete_model, keep_best_epoch, start_training
from captioning.training.storage import model_file_response
from datasets.core.api import FILE, NO_CONTENT, Body, DatasetView, RowView, ScopedView, validate_request
from moco_common.errors import MocoError
from worker.api import STARTED, NewestFirstPagination, started


class MethodSerializer(serializers.Serializer):
    name = serializers.CharField()
    label = serializers.CharField()  # type: ignore[assignment]
    presets = serializers.DictField(child=serializers.DictField(), help_text="Each preset's settings.")


class NewModelSerializer(Body):
    method = serializers.ChoiceField(list(METHODS))
    preset = serializers.ChoiceField(list(PRESETS), default="quick")
    settings = serializers.DictField(source="changes", default=dict, help_text="Changes to the preset.")


class ModelFileSerializer(Body):
    file = serializers.FileField()


class TrainedModelSerializer(serializers.ModelSerializer):
    name = serializers.CharField(source="__str__")
    settings = serializers.DictField(source="values")
    snapshot = serializers.IntegerField(source="snapshot.number", allow_null=True)
    best_epoch = serializers.DictField(allow_null=True)

    class Meta:
        model = TrainedModel
        fields = [
            "id",
            "name",
            "method",
            "preset",
            "settings",
            "snapshot",
            "job",
            "ready",
            "best_epoch",
            "created_at",
        ]


class TrainedModelDetailSerializer(TrainedModelSerializer):
    class Meta(TrainedModelSerializer.Meta):
        fields = [*TrainedModelSerializer.Meta.fields, "history", "report"]


class Methods(ScopedView):
    pagination_class = None

    @extend_schema(responses=MethodSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The methods that can be trained, with their presets and settings."""
        return Response(
            [
                {
                    "name": name,
                    "label": method.label,
                    "presets": {preset: make_config(name, preset).values() for preset in method.presets},
                }
                for name, method in METHODS.items()
            ]
        )


class Models(DatasetView):
    pagination_class = NewestFirstPagination

    @extend_schema(responses=TrainedModelSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The dataset's models, newest first."""
        models = self.dataset.trained_models.filter(for_study=False).select_related("snapshot")
        return self.paginated(models.defer("knowledge", "report"), TrainedModelSerializer)

    @extend_schema(request=NewModelSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Train a model."""
        job = start_training(
            dataset=self.dataset, user=self.user, **validate_request(NewModelSerializer, request)
        )
        return started(job, TRAIN.params_of(job).model)


class ModelUpload(DatasetView):
    @extend_schema(request=ModelFileSerializer, responses=STARTED)
    def post(self, request: Request, slug: str) -> Response:
        """Add a model file that was downloaded from MOCO Studio. It is ready once the job has checked it."""
        model = upload_model(
            dataset=self.dataset, user=self.user, **validate_request(ModelFileSerializer, request)
        )
        model.refresh_from_db()
        assert model.job
        return started(model.job, model.pk)


class ModelView(RowView[TrainedModel]):
    rows = TrainedModel.objects.select_related("dataset", "job", "snapshot")


class ModelDetail(ModelView):
    @extend_schema(responses=TrainedModelDetailSerializer)
    def get(self, request: Request, model_id: int) -> Response:
        """A model with the history of its training."""
        return Response(TrainedModelDetailSerializer(self.row).data)

    @extend_schema(responses=NO_CONTENT)
    def delete(self, request: Request, model_id: int) -> Response:
        """Delete a model and its suggestions."""
        delete_model(model=self.row)
        return Response(status=204)


class ModelDownload(ModelView):
    @extend_schema(responses=FILE)
    def get(self, request: Request, model_id: int) -> FileResponse:
        """The model's file, which `load_model` reads."""
        if not self.row.ready:
            raise MocoError(f"Model {model_id} has not finished training.")
        return model_file_response(self.row)


class KeepBestEpoch(ModelView):
    @extend_schema(request=None, responses=STARTED)
    def post(self, request: Request, model_id: int) -> Response:
        """End a cancelled or failed run with its best epoch."""
        return started(keep_best_epoch(model=self.row, user=self.user), model_id)


urlpatterns = [
    path("methods/", Methods.as_view(), name="api-methods"),
    path("datasets/<slug:slug>/models/", Models.as_view(), name="api-models"),
    path("datasets/<slug:slug>/models/upload/", ModelUpload.as_view(), name="api-model-upload"),
    path("models/<int:model_id>/", ModelDetail.as_view(), name="api-model"),
    path("models/<int:model_id>/download/", ModelDownload.as_view(), name="api-model-download"),
    path("models/<int:model_id>/keep/", KeepBestEpoch.as_view(), name="api-model-keep"),
]
