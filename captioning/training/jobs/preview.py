"""The job that tries a model on one image, with a heat map for a phrase."""

import base64
import hashlib
from dataclasses import dataclass
from typing import Any, TypedDict

from django.conf import settings
from django.core.files import File
from django.template.defaultfilters import filesizeformat

from captioning.models import TrainedModel
from captioning.training.services.models import existing_model
from captioning.training.storage import load_stored
from datasets.models import Role, User
from moco_common.errors import MocoError
from moco_common.images import load_image, rendition
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job

_SIDE = 900


class Picture(TypedDict):
    jpeg: str  # base64
    sha256: str  # of the original, so that a training image is not guided by its own captions


@dataclass(frozen=True)
class TryParams:
    model: int
    picture: Picture
    guide: str
    phrase: str


TRY_MODEL = JobKind("try-model", TryParams, role=Role.ADMIN, queue="interactive")


def as_picture(data: bytes) -> Picture:
    jpeg = rendition(data, max_side=_SIDE, max_pixels=settings.MOCO_MAX_IMAGE_PIXELS)
    return Picture(jpeg=base64.b64encode(jpeg).decode(), sha256=hashlib.sha256(data).hexdigest())


def uploaded_picture(file: File) -> Picture:
    if file.size > settings.MOCO_MAX_IMAGE_BYTES:
        raise MocoError(f"The image is over the limit of {filesizeformat(settings.MOCO_MAX_IMAGE_BYTES)}.")
    return as_picture(file.read())


def start_try(*, model: TrainedModel, picture: Picture, guide: str, phrase: str, user: User) -> Job:
    if not model.ready:
        raise MocoError(f"Model {model.pk} has not finished training.")
    params = TryParams(model.pk, picture, guide, phrase)
    return TRY_MODEL.start(params, title=f"Try {model}", dataset=model.dataset, user=user)


@TRY_MODEL.handler
def try_model(job: JobContext, params: TryParams) -> dict[str, Any]:
    from captioning.ml.encoders.loading import image_encoder
    from captioning.ml.explain.gradcam import grad_cam, overlay
    from captioning.ml.methods.prefix.model import PrefixModel

    job.progress(0, 0, "Loading the model")
    network = load_stored(existing_model(params.model).file_name).network
    image = load_image(base64.b64decode(params.picture["jpeg"]))
    examples = network.encode_images([image], params.picture["sha256"])
    guides = [params.guide] if params.guide else None
    captions = network.generate(examples, guides)[0]
    result: dict[str, Any] = {"captions": [caption._asdict() for caption in captions]}
    if params.phrase:
        if not isinstance(network, PrefixModel):
            raise MocoError("A heat map needs a model with a joint space.")
        encoder = image_encoder(network.config.encoder, network.device)
        heat = grad_cam(encoder, network.space, image, network.text_vectors([params.phrase])[0])
        result["heat_map"] = overlay(image, heat)
    return result
