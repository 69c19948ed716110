"""The `blip` and `detector` captioners, which run pretrained models and need no captions."""

from collections.abc import Sequence
from functools import partial
from statistics import mean

from django.conf import settings
from PIL.Image import Image as Picture

from captioning.captioners.base import Captioner
from captioning.captioners.languages import english_only
from captioning.captioners.registry import CaptionerSpec, register
from captioning.models import Learning
from datasets.core.storage import read_image
from datasets.core.suggestions import SuggestionDraft
from datasets.labels.wording import PLAIN_TEMPLATE, Wording, get_wording
from datasets.models import Snapshot
from datasets.snapshots.services import FrozenImage
from moco_common.images import load_image
from worker.context import JobContext

_SIDE = 1333
_BATCH = 8


def _picture(image: FrozenImage) -> Picture:
    return load_image(read_image(image.sha256), max_side=_SIDE, max_pixels=settings.MOCO_MAX_IMAGE_PIXELS)


class BlipCaptioner(Captioner):
    name = "blip"
    save_every = 4 * _BATCH

    def __init__(self, snapshot: Snapshot, job: JobContext) -> None:
        from captioning.ml.devices import pick_device
        from captioning.ml.methods import zero_shot

        name = Learning.of(snapshot.dataset).blip_model
        job.progress(0, 0, f"Loading {name}")
        self.model = zero_shot.ImageCaptioner(name, pick_device(settings.MOCO_DEVICE))
        self.decoding = {"model": name, "beams": zero_shot.BEAMS, "max_tokens": zero_shot.MAX_TOKENS}

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        ranked: list[list[SuggestionDraft]] = []
        for start in range(0, len(images), _BATCH):
            job.progress(start, len(images), "Writing captions")
            for candidates in self.model.generate(
                [_picture(image) for image in images[start : start + _BATCH]]
            ):
                ranked.append(
                    [SuggestionDraft(text, "blip", confidence) for text, confidence in candidates if text]
                )
        return ranked


class DetectorCaptioner(Captioner):
    save_every = 4 * _BATCH

    def __init__(self, snapshot: Snapshot, job: JobContext) -> None:
        from captioning.ml.devices import pick_device
        from captioning.ml.methods import zero_shot

        name = Learning.of(snapshot.dataset).detector_model
        job.progress(0, 0, f"Loading {name}")
        self.model = zero_shot.Detector(name, pick_device(settings.MOCO_DEVICE))
        own = get_wording(snapshot.dataset)
        self.template = PLAIN_TEMPLATE if own.is_aircraft else own.template
        self.decoding = {"model": name, "threshold": zero_shot.DETECTION_THRESHOLD, "template": self.template}

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        ranked: list[list[SuggestionDraft]] = []
        for image in images:
            job.progress(len(ranked), len(images), "Detecting objects")
            found = self.model.detect(_picture(image))
            names = [name for name, _ in found]
            texts = [Wording(False, self.template, counting).caption(names) for counting in (True, False)]
            ranked.append(
                [
                    SuggestionDraft(text, "detector", mean(score for _, score in found))
                    for text in dict.fromkeys(texts)
                    if text
                ]
            )
        return ranked


register(
    CaptionerSpec("detector", "Detector", DetectorCaptioner, obstacle=partial(english_only, "The detector"))
)
register(CaptionerSpec("blip", "BLIP", BlipCaptioner, obstacle=partial(english_only, "BLIP")))
