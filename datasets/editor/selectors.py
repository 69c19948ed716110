"""Queries for the captions that completion learns from. They leave out `val`, `test` and blind splits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import median_low

from datasets.core.borrowing import lendable_captions
from datasets.models import Caption, Dataset, Image, Neighbourhood, Origin
from moco_common.languages import count_words

LATEST_CAPTIONS = 20_000
MAX_SENTENCES = 5000
MEASURED_CAPTIONS = 500
MIN_MEASURED_CAPTIONS = 20


def most_common_sentences(texts_newest_first: Iterable[str]) -> list[tuple[str, int]]:
    return Counter(texts_newest_first).most_common(MAX_SENTENCES)


def dataset_sentences(dataset: Dataset, after: int = 0) -> tuple[list[tuple[str, int]], int]:
    """Return (sentence, count) pairs from the captions with an id above `after`, and the newest id."""
    newer = lendable_captions().filter(image__dataset=dataset, id__gt=after).order_by("-id")
    rows = list(newer.values_list("id", "text")[:LATEST_CAPTIONS])
    return most_common_sentences(text for _, text in rows), rows[0][0] if rows else after


def usual_words(dataset: Dataset) -> int:
    """Return the median length of the team's latest captions, or 0 while there are too few to say."""
    captions = lendable_captions().filter(image__dataset=dataset).exclude(origin=Origin.TEMPLATE)
    texts = captions.order_by("-id").values_list("text", flat=True)[:MEASURED_CAPTIONS]
    lengths = [count_words(text) for text in texts]
    return median_low(lengths) if len(lengths) >= MIN_MEASURED_CAPTIONS else 0


def caption_weights(
    weights: Iterable[tuple[int, float]], captions: Mapping[int, Sequence[str]]
) -> list[tuple[str, float]]:
    """Return (caption, weight) pairs, dividing each neighbour's weight equally among its captions."""
    shares: dict[str, float] = defaultdict(float)
    for neighbour, weight in weights:
        for text in captions[neighbour]:
            shares[text] += weight / len(captions[neighbour])
    return [(text, round(share, 6)) for text, share in shares.items()]


def similar_captions(image: Image) -> list[tuple[str, float]]:
    """Return a model's samples for the image and the captions of similar images, each with its weight."""
    row = Neighbourhood.objects.filter(image=image).values_list("weights", "samples").first()
    weights, samples = row or ([], [])
    captions = defaultdict(list)
    if weights:
        theirs = lendable_captions().filter(image__in=[neighbour for neighbour, _ in weights]).order_by("id")
        for neighbour, text in theirs.values_list("image", "text"):
            captions[neighbour].append(text)
    return [*map(tuple, samples), *caption_weights(weights, captions)]


def source_captions(image: Image) -> list[str]:
    """Return the image's captions in the dataset that its own is derived from, if neither has it blind."""
    dataset = image.dataset
    if not (dataset.shows_source_captions and dataset.source):
        return []
    if image.split in (*dataset.blind_splits, *dataset.source.blind_splits):
        return []
    live = Caption.objects.filter(image=image.source_id or 0, status__in=Caption.LIVE)
    return list(live.order_by("id").values_list("text", flat=True))
