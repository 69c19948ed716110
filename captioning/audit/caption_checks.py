"""The audit's checks on what captions mean."""

from collections.abc import Iterator, Sequence

import numpy as np

from datasets.curation.findings import Found, Kind, Written

LEAST_TEACHERS = 30
# Cosines depend on how varied a dataset is, so the limits are shares of its own typical cosine.
MISMATCH_SHARE = 0.2
OUTLIER_SHARE = 0.1
LEAST_TYPICAL = 0.1  # below this, good captions cannot be told from wrong ones


def typical_fit(fits: Sequence[np.ndarray]) -> float:
    return float(np.median(np.concatenate(fits)[:, 0]))


def misfits(captions: Sequence[Sequence[Written]], fits: Sequence[np.ndarray]) -> Iterator[Found]:
    """`fits` is what `caption_fits` gives for each image's captions."""
    typical = typical_fit(fits)
    in_company = [fit[:, 1] for fit in fits if len(fit) >= 3]
    agreement = float(np.median(np.concatenate(in_company))) if in_company else 0.0
    for own, fit in zip(captions, fits, strict=True):
        shortfall = MISMATCH_SHARE - fit[:, 0] / typical
        if wrong := [caption for caption, short in zip(own, shortfall, strict=True) if short > 0]:
            message = (
                f"{len(wrong)} of {len(own)} captions may describe another picture: the fit is as low as "
                f"{fit[:, 0].min():.2f}, where {typical:.2f} is typical."
            )
            yield Found(Kind.CAPTION_MISMATCH, [own[0].image_id], shortfall.clip(0).sum(), message, wrong)
        if len(own) < 3 or agreement < LEAST_TYPICAL:
            continue
        for caption, cosine in zip(own, fit[:, 1], strict=True):
            if cosine < OUTLIER_SHARE * agreement and caption not in wrong:
                message = f"It agrees {cosine:.2f} with the other captions, where {agreement:.2f} is typical."
                yield Found(
                    Kind.CAPTION_OUTLIER, [caption.image_id], 1 - cosine / agreement, message, [caption]
                )
