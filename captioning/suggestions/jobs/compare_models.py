"""The job that lets two untuned vision-language models caption the same held-out images."""

from dataclasses import dataclass
from statistics import mean
from typing import Any, NamedTuple

from django.urls import reverse

from captioning.captioners.vlm import VlmCaptioner
from captioning.metrics import bootstrap_intervals, score_captions
from captioning.models import Generation, Learning
from captioning.training.data import frozen
from datasets.core.selectors import dataset_of, existing_image_ids
from datasets.models import Dataset, Image, Role, Snapshot, Split, User
from datasets.snapshots.services import FrozenImage
from moco_common.errors import MocoError
from moco_common.languages import count_words
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job

COMPARED_IMAGES = 24
MIN_SCORED = 2  # CIDEr is 0 on one
# Their sentences are kept as generations, which a purge reaches.
_CAPTIONERS = ("compared first", "compared second")


@dataclass(frozen=True)
class CompareParams:
    first: str
    second: str


COMPARE_MODELS = JobKind("compare-models", CompareParams, role=Role.ADMIN, queue="models")


def start_model_comparison(*, dataset: Dataset, first: str, second: str, user: User) -> Job:
    if first == second:
        raise MocoError("Name two different models.")
    if not _held_out_ids(dataset):
        raise MocoError("Import some images outside the test split to compare the models on.")
    return COMPARE_MODELS.start(
        CompareParams(first, second),
        title="Compare two vision-language models",
        dataset=dataset,
        user=user,
        link=reverse("suggestions", args=[dataset.slug]) + "#models",
        once=True,
    )


def _held_out_ids(dataset: Dataset) -> list[int]:
    """Neither model has learned from any image. Choosing on `test` would spoil it, so `val` comes first."""
    images = dataset.images.filter(excluded=False).exclude(split=Split.TEST).order_by("sha256")
    captioned = images.filter(caption_count__gt=0)
    for candidates in (captioned.filter(split=Split.VAL), captioned, images):
        if len(ids := list(candidates.values_list("id", flat=True)[:COMPARED_IMAGES])) >= MIN_SCORED:
            break
    return ids


@COMPARE_MODELS.handler
def compare_models(job: JobContext, params: CompareParams) -> dict[str, Any]:
    dataset = dataset_of(job)
    images = frozen(_held_out_ids(dataset))
    prompt = Learning.of(dataset).vlm_prompt
    models = []
    rows = []
    for name, captioner_name in zip((params.first, params.second), _CAPTIONERS, strict=True):
        captioner = VlmCaptioner(Snapshot(dataset=dataset), job, Learning(vlm_model=name, vlm_prompt=prompt))
        texts: list[str] = []
        for start in range(0, len(images), captioner.save_every):
            job.progress(start, len(images), f"Writing with {name}")
            written = captioner.sample(images[start : start + captioner.save_every], job)
            texts += [own[0].text if own else "" for own in written]
        models.append({"model": name, "words": mean(map(count_words, texts)), **_scores(images, texts)})
        rows += [
            Generation(image_id=image.id, captioner=captioner_name, captions=[(text, None)])
            for image, text in zip(images, texts, strict=True)
        ]
    with job.writing():
        Generation.objects.filter(image__dataset=dataset, captioner__in=_CAPTIONERS).delete()
        still_here = existing_image_ids(image.id for image in images)
        Generation.objects.bulk_create(row for row in rows if row.image_id in still_here)
    return {"images": len(images), "models": models}


def _scores(images: list[FrozenImage], texts: list[str]) -> dict[str, Any]:
    references = [[caption.text for caption in image.captions] for image in images]
    if len(images) < MIN_SCORED or not all(references):
        return {}
    scores = score_captions(texts, references)
    return {"CIDEr": scores.scores["CIDEr"], "interval": bootstrap_intervals(scores)["CIDEr"]}


class ComparedImage(NamedTuple):
    image: Image
    texts: list[str]


def compared_images(dataset: Dataset) -> list[ComparedImage]:
    """Return what each model wrote in the dataset's latest comparison."""
    rows = Generation.objects.filter(image__dataset=dataset, captioner__in=_CAPTIONERS).select_related(
        "image"
    )
    found: dict[int, ComparedImage] = {}
    for row in rows.order_by("image", "captioner"):
        found.setdefault(row.image_id, ComparedImage(row.image, [])).texts.append(row.captions[0][0])
    return list(found.values())
