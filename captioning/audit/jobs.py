"""The audit: every check on a dataset, ending in its worklist."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from django.urls import reverse

from captioning.audit import caption_checks
from captioning.audit.details import doubtful_details
from captioning.audit.fits import store_fits
from captioning.audit.label_checks import label_findings
from captioning.embeddings.content import ContentEncoders
from captioning.embeddings.services import image_vectors, text_vectors
from captioning.ml.encoders.names import SIMILARITY_ENCODER
from captioning.retrieval.descriptions import pretrained_fits, pretrained_share
from captioning.retrieval.kernel_ridge import Fit, caption_fits
from datasets.audit import text_checks
from datasets.audit.services import (
    CaptionRow,
    Kind,
    dismissed_keys,
    record_findings,
)
from datasets.audit.text_checks import typos
from datasets.core.attributes import images_by_value
from datasets.core.selectors import dataset_of
from datasets.labels.selectors import class_names_by_image
from datasets.models import Attribute, Caption, CaptionFit, Dataset, Role, Split, User
from datasets.splits.services import join_groups
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind, NoParams
from worker.models import Job

if TYPE_CHECKING:
    from captioning.audit.image_checks import AuditedImage


AUDIT = JobKind("audit", NoParams, role=Role.REVIEWER, queue="models")


class CannotCheck(Exception):
    """The captions' meaning cannot be checked. The audit says why, and does the rest."""


def start_audit(*, dataset: Dataset, user: User | None = None, foreground: bool = False) -> Job:
    return AUDIT.start(
        NoParams(),
        title=f"Audit {dataset.name}",
        dataset=dataset,
        user=user,
        link=reverse("audit", args=[dataset.slug]),
        foreground=foreground,
        once=not foreground,
    )


@AUDIT.handler
def audit(job: JobContext, params: NoParams) -> dict[str, Any]:
    from captioning.audit import image_checks

    dataset = dataset_of(job)
    included = dataset.images.filter(excluded=False).order_by("id")
    images = [
        image_checks.AuditedImage(*row) for row in included.values_list(*image_checks.AuditedImage._fields)
    ]
    if not images:
        raise MocoError(f"{dataset.name} has no images to audit.")
    live = Caption.objects.filter(image__in=included, status__in=Caption.LIVE).order_by("id")
    versions = dict(live.values_list("id", "version"))  # read first, so a later edit is scored again
    captions = [CaptionRow(*row) for row in live.values_list(*CaptionRow._fields).iterator()]
    hashes = list(dict.fromkeys(image.sha256 for image in images))

    features = image_vectors(hashes, SIMILARITY_ENCODER, job=job)
    qualities, copies = image_checks.inspect_images(hashes, features, job)
    dismissed = dismissed_keys(dataset)
    alike = list(image_checks.duplicates(images, copies))
    # Dismissing identical files means "keep both", and they can still leak.
    same = [draft for draft in alike if draft.kind == Kind.DUPLICATE or draft.key not in dismissed]
    ids = [image.id for image in images]
    group_of = {
        pk: group[0] for group in join_groups(ids, (draft.image_ids for draft in alike)) for pk in group
    }
    job.progress(0, 0, "Reading captions")
    found = [
        *alike,
        *image_checks.leaks(images, same),
        *image_checks.divided_clips(images, images_by_value(dataset, Attribute.CLIP)),
        *image_checks.low_quality_images(images, qualities),
        *text_checks.repeated_captions(captions),
        *text_checks.alike_captions(captions),
        *typos(dataset, captions),
        *text_checks.length_outliers(dataset, captions),
        *text_checks.avoided_phrases(dataset, captions),
        *text_checks.few_captions(dataset),
        *doubtful_details(live),
    ]
    if names := class_names_by_image(ids):
        row_of = {sha256: row for row, sha256 in enumerate(hashes)}
        features = features[[row_of[image.sha256] for image in images]]
        found += label_findings(ids, features, names, [group_of[pk] for pk in ids])
    notes = []
    try:
        own, fits = _caption_fits(images, captions, group_of, job)
        found += caption_checks.find_mismatches(own, fits)
        store_fits(_fit_rows(own, fits, versions), job)
    except CannotCheck as reason:
        notes.append(f"Captions were not compared with their images or with each other: {reason}.")
    for kind in Kind.values:
        of_kind = [draft for draft in found if draft.kind == kind]
        with job.writing():
            record_findings(dataset=dataset, kind=kind, found=of_kind)
    return {"images": len(images), "notes": notes}


def _fit_rows(
    captions: Sequence[Sequence[CaptionRow]], fits: Sequence[Fit], versions: dict[int, int]
) -> list[CaptionFit]:
    typical = caption_checks.typical_fit(fits)
    return [
        CaptionFit(caption_id=caption.id, version=versions.get(caption.id, 0), score=float(cosine / typical))
        for own, fit in zip(captions, fits, strict=True)
        for caption, cosine in zip(own, fit.with_image, strict=True)
    ]


def _caption_fits(
    images: Sequence["AuditedImage"],
    captions: Sequence[CaptionRow],
    group_of: dict[int, int],
    job: JobContext,
) -> tuple[list[list[CaptionRow]], list[Fit]]:
    """Return the captions of each image that has any, and how well they fit it."""
    written = defaultdict(list)
    for caption in captions:
        written[caption.image_id].append(caption)
    images = [image for image in images if image.id in written]
    groups = np.array([group_of[image.id] for image in images])
    train_mask = np.array([image.split != Split.TEST for image in images], dtype=bool)
    own = [written[image.id] for image in images]
    hashes = [image.sha256 for image in images]
    texts = [[caption.text for caption in image_captions] for image_captions in own]
    encode = partial(text_vectors, job=job)
    encoders = ContentEncoders.available(job)
    training_images = len(set(groups[train_mask]))
    if encoders.image_text and images:
        joint = encoders.joint_images(hashes, job)
        encode_joint = partial(encoders.joint_texts, job=job)
        # One image of each group, or its copies would vouch for the fitted map.
        rows = np.flatnonzero(train_mask)[np.unique(groups[train_mask], return_index=True)[1]]
        compared = encoders.features(hashes, job)[rows], joint[rows], [texts[row] for row in rows]
        if pretrained_share(*compared, encode, encode_joint, shares=(0, 1)):
            fits = pretrained_fits(joint, texts, encode, encode_joint)
            if caption_checks.typical_fit(fits) < caption_checks.MIN_TYPICAL_PRETRAINED:
                raise CannotCheck("the image-text model finds that hardly any of them fits its image")
            return own, fits
    if training_images < caption_checks.MIN_TRAINING_IMAGES:
        raise CannotCheck(
            f"with no image-text model, that takes {caption_checks.MIN_TRAINING_IMAGES} different captioned "
            f"images outside the test split, and there are {training_images}"
        )
    fits = caption_fits(
        encoders.features(hashes, job),
        texts,
        groups,
        train_mask,
        encode,
        lambda done: job.progress(done, len(images), "Comparing captions with images"),
    )
    if caption_checks.typical_fit(fits) < caption_checks.MIN_TYPICAL:
        raise CannotCheck("the captions so far are too few, or too alike, to learn what describes an image")
    return own, fits
