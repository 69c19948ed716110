"""Scores how well a text describes each image, in a pretrained space, a fitted one, or a blend of both."""

from collections.abc import Sequence

import numpy as np

from captioning.ml.encoders.vectors import TextEncoding, evenly_spaced, l2_normalize
from captioning.retrieval.kernel_ridge import Fit, KernelRidgeMap, closest_cosines

MIN_COMPARED = 40  # captioned images; with fewer, the pretrained space is used alone
MIN_CENTRED = 10
MAX_QUERIES = 100
SHARES = (1.0, 0.8, 0.6, 0.4, 0.2, 0.0)


def standard_scores(scores: np.ndarray) -> np.ndarray:
    """Give each query's scores (..., image) mean 0 and deviation 1, so that two spaces can be blended."""
    return (scores - scores.mean(axis=-1, keepdims=True)) / (scores.std(axis=-1, keepdims=True) + 1e-9)


def pretrained_share(
    features: np.ndarray,
    joint: np.ndarray,
    captions: Sequence[Sequence[str]],
    encode: TextEncoding,
    encode_joint: TextEncoding,
    shares: Sequence[float] = SHARES,
) -> float:
    """Return the pretrained space's share of the blend in which held-out captions best find their images."""
    if len(captions) < MIN_COMPARED:
        return 1.0
    held = evenly_spaced(len(captions), min(len(captions) // 3, MAX_QUERIES))
    rest = np.setdiff1d(np.arange(len(captions)), held)
    fitted = KernelRidgeMap.fit(features[rest], [captions[row] for row in rest], encode)
    queries = [captions[row][0] for row in held]
    by_fitted = standard_scores(fitted.texts(encode(queries)) @ fitted.images(features[held]).T)
    by_pretrained = standard_scores(encode_joint(queries) @ joint[held].T)  # (query, image)

    def mean_log_rank(share: float) -> float:
        scores = share * by_pretrained + (1 - share) * by_fitted
        return float(np.log((scores >= scores.diagonal()[:, None]).sum(axis=1)).mean())

    return min(shares, key=mean_log_rank)


def pretrained_fits(
    joint: np.ndarray, captions: Sequence[Sequence[str]], encode: TextEncoding, encode_joint: TextEncoding
) -> list[Fit]:
    """Score each image's captions in the pretrained space, which needs no captions to learn from."""
    texts = [text for own in captions for text in own]
    cuts = np.cumsum([len(own) for own in captions])[:-1]
    images = joint.astype(np.float32)
    sentences = encode(texts).astype(np.float32)
    if len(images) >= MIN_CENTRED:  # A caption of some other image then scores about 0.
        images = images - images.mean(axis=0)
        sentences = sentences - sentences.mean(axis=0)
    pairs = zip(
        l2_normalize(images), np.split(encode_joint(texts), cuts), np.split(sentences, cuts), strict=True
    )
    return [Fit(own @ image, closest_cosines(vectors), 1.0) for image, own, vectors in pairs]
