"""The audit's checks that a caption fits its image and agrees with the image's other captions."""

from collections.abc import Iterator, Sequence

import numpy as np

from captioning.retrieval.kernel_ridge import Fit
from datasets.audit.services import CaptionRow, FindingDraft, Kind

MIN_TRAINING_IMAGES = 30
MIN_CAPTIONS = 3  # of two captions that disagree, either may be the odd one
# Cosines depend on how varied a dataset is, so the limits are shares of its own typical cosine.
MISMATCH_SHARE = 0.2
OUTLIER_SHARE = 0.1
MIN_TYPICAL = 0.1  # below this, good captions cannot be told from wrong ones
MIN_TYPICAL_PRETRAINED = 0.02  # An image-text model's cosines are small.


def typical_fit(fits: Sequence[Fit]) -> float:
    return float(np.median(np.concatenate([fit.with_image for fit in fits])))


def find_mismatches(captions: Sequence[Sequence[CaptionRow]], fits: Sequence[Fit]) -> Iterator[FindingDraft]:
    typical = typical_fit(fits)
    in_company = [fit.with_others for fit in fits if len(fit.with_others) >= MIN_CAPTIONS]
    agreement = float(np.median(np.concatenate(in_company))) if in_company else 0.0
    for own, fit in zip(captions, fits, strict=True):
        image_ids = [own[0].image_id]
        shortfall = MISMATCH_SHARE - fit.with_image / typical
        if wrong := [caption for caption, short in zip(own, shortfall, strict=True) if short > 0]:
            message = (
                f"{len(wrong)} of {len(own)} captions may describe another picture: the fit is as low as "
                f"{fit.with_image.min() / typical:z.2f}, where 1 is typical."
            )
            score = shortfall.clip(0).sum() * fit.confidence
            yield FindingDraft(Kind.CAPTION_MISMATCH, image_ids, score, message, wrong)
        if len(own) < MIN_CAPTIONS or agreement < MIN_TYPICAL:
            continue
        for caption, cosine in zip(own, fit.with_others, strict=True):
            if cosine < OUTLIER_SHARE * agreement and caption not in wrong:
                message = (
                    f"The caption is unlike the image's others: the closest agrees {cosine:.2f}, "
                    f"where {agreement:.2f} is typical."
                )
                yield FindingDraft(
                    Kind.CAPTION_OUTLIER, image_ids, 1 - cosine / agreement, message, [caption]
                )
