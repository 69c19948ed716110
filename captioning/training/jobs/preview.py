"""The job that tries a model on one image, with a heat map for a phrase."""

import base64
import hashlib
from typing import Any, TypedDict

from django.conf import settings
from django.core.files import File
from django.template.defaultfilters import filesizeformat

from captioning.models import TrainedModel
from captioning.training.jobs.train import model_of
from captioning.training.storage import load_stored
from datasets.models import User
from moco_common.errors import MocoError
from moco_common.images import load_image, rendition
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind
from worker.services import start_job

_SIDE = 900


class Picture(TypedDict):
    jpeg: str  # base64
    sha256: str  # of the original, so that a training image is not guided by its own captions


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
    params = {"model": model.pk, "picture": picture, "guide": guide, "phrase": phrase}
    return start_job(
        kind="try-model", title=f"Try {model}", params=params, scope=model.dataset.slug, user=user
    )


@job_kind("try-model", queue="interactive")
def try_model(job: JobContext) -> dict[str, Any]:
    from captioning.ml.encoders.loading import image_encoder
    from captioning.ml.explain.gradcam import grad_cam, overlay
    from captioning.ml.methods.prefix.model import PrefixModel

    job.progress(0, 0, "Loading the model")
    picture, guide, phrase = (job.params[key] for key in ("picture", "guide", "phrase"))
    network = load_stored(model_of(job).file_name).network
    image = load_image(base64.b64decode(picture["jpeg"]))
    captions = network.generate(
        network.encode_images([image], picture["sha256"]), [guide] if guide else None
    )[0]
    result: dict[str, Any] = {"captions": [each._asdict() for each in captions]}
    if phrase:
        if not isinstance(network, PrefixModel):
            raise MocoError("A heat map needs a model with a joint space.")
        encoder = image_encoder(network.config.encoder, network.device)
        heat = grad_cam(encoder, network.space, image, network.text_vectors([phrase])[0])
        result["heat_map"] = overlay(image, heat)
    return result
