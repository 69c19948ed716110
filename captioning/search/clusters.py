"""Finds the clusters of the map, and names each by the words that set its images apart."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from captioning.ml.encoders.vectors import evenly_spaced
from datasets.models import Caption, Label, Suggestion
from moco_common.english import content_words
from worker.db.id_lists import id_list

MAX_CLUSTERS = 14
MIN_IMAGES_PER_CLUSTER = 8
MAX_READ = 5000
NAME_WORDS = 2
MIN_SHARE = 0.2  # A word names a cluster only if this many of its images have it.
STEM_LENGTH = 4


def named_clusters(points: np.ndarray) -> list[dict[str, Any]]:
    """Return the `name`, `x`, `y` and number of `images` of each cluster. A name can be empty."""
    from sklearn.cluster import KMeans

    sample = points[evenly_spaced(len(points), MAX_READ)]
    places = np.column_stack([sample["x"], sample["y"]]).astype(float)
    count = min(MAX_CLUSTERS, len(np.unique(places, axis=0)) // MIN_IMAGES_PER_CLUSTER)
    if count < 2:
        return []
    found = KMeans(count, n_init=3, random_state=0).fit(places)
    words = _words_by_image(sample["id"].tolist())
    overall = Counter(word for own in words.values() for word in own)
    shares = {word: uses / len(words) for word, uses in overall.items()}
    clusters = []
    for number, (x, y) in enumerate(found.cluster_centers_):
        ids = sample["id"][found.labels_ == number].tolist()
        name = _name([words[pk] for pk in ids if pk in words], shares)
        images = round(len(ids) * len(points) / len(sample))
        clusters.append({"name": name, "x": round(x), "y": round(y), "images": images})
    return clusters


def _words_by_image(ids: list[int]) -> dict[int, set[str]]:
    """Read each image's classes and captions, or its suggestions if it has neither."""
    words = defaultdict(set)
    images = id_list(ids)
    for pk, name in Label.objects.filter(image__in=images).values_list("image", "name"):
        words[pk].add(name.lower())
    captions = Caption.objects.filter(image__in=images, status__in=Caption.LIVE)
    for pk, text in captions.values_list("image", "text"):
        words[pk] |= content_words(text)
    for pk, text in Suggestion.objects.filter(image__in=id_list(set(ids) - set(words))).values_list(
        "image", "text"
    ):
        words[pk] |= content_words(text)
    return words


def _name(images: Sequence[set[str]], overall: Mapping[str, float]) -> str:
    """Choose the words that are both common in these images and rarer elsewhere."""
    uses = Counter(word for own in images for word in own)
    shares = {word: count / len(images) for word, count in uses.items() if count > 1}
    scores = {
        word: share * math.log(share / overall[word]) for word, share in shares.items() if share >= MIN_SHARE
    }
    by_stem: dict[str, str] = {}  # so that it is never "dog, dogs"
    for word in sorted(scores, key=lambda word: (-scores[word], word)):
        if scores[word] > 0:
            by_stem.setdefault(word.rstrip("s")[:STEM_LENGTH], word)
    return ", ".join(list(by_stem.values())[:NAME_WORDS])
