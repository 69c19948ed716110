"""Figures about a dataset's included images and their live captions."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Count

from datasets.filtering.filters import WORD_COUNT
from datasets.models import Caption, Dataset, Label, Origin, Split
from moco_common.english import FUNCTION_WORDS, whole_words
from moco_common.languages import count_words
from worker.db.id_lists import fetch_ids, id_list

MAX_IMAGES_READ = 10_000


@dataclass
class SplitText:
    """Caption lengths, word counts and distinct captions in the sample of one split."""

    lengths: Counter[int] = field(default_factory=Counter)
    words: Counter[str] = field(default_factory=Counter)
    distinct: set[str] = field(default_factory=set)


class SplitRow(NamedTuple):
    name: str
    images: int
    captions: int
    mean_words: float | None
    vocabulary: int
    distinct_percent: float | None
    unseen_percent: float | None  # of the words used, those that no training caption has


class Agreement(NamedTuple):
    author: str | None
    captions: int
    overlap: float


class Statistics:
    def __init__(self, dataset: Dataset) -> None:
        self.images = dataset.images.filter(excluded=False)
        ids = fetch_ids(self.images.filter(caption_count__gt=0))
        self.every = max(1, -(-len(ids) // MAX_IMAGES_READ))  # one captioned image in this many is read
        self.texts: dict[str, SplitText] = defaultdict(SplitText)
        self._written: dict[int, list[tuple[str | None, set[str]]]] = defaultdict(list)
        captions = Caption.objects.filter(image__in=id_list(ids[:: self.every]), status__in=Caption.LIVE)
        rows = captions.values_list(
            "image_id", "image__split", "author__username", "text", "origin", WORD_COUNT
        )
        for image_id, split, author, text, origin, length in rows.iterator():
            words = whole_words(text)
            own = self.texts[split]
            own.lengths[length if dataset.has_a_space_between_words else count_words(text)] += 1
            own.words.update(words)
            own.distinct.add(" ".join(words))
            if origin not in (Origin.ACCEPTED, Origin.EDITED):  # These agree because one model began them.
                self._written[image_id].append((author, set(words) - FUNCTION_WORDS))
        self.words: Counter[str] = sum((texts.words for texts in self.texts.values()), Counter())

    def commonest_words(self, count: int | None) -> list[tuple[str, int]]:
        return [(word, uses) for word, uses in self.words.most_common() if word not in FUNCTION_WORDS][:count]

    def sizes(self, count: int | None) -> list[tuple[int, int, int]]:
        found = self.images.values_list("width", "height").annotate(n=Count("id"))
        return list(found.order_by("-n", "width", "height")[:count])

    def caption_counts(self) -> list[tuple[int, int]]:
        return list(self.images.values_list("caption_count").annotate(Count("id")).order_by("caption_count"))

    def labels(self, count: int) -> list[tuple[str, int]]:
        found = Label.objects.filter(image__in=self.images).values_list("name")
        return list(found.annotate(n=Count("image", distinct=True)).order_by("-n", "name")[:count])

    def splits(self) -> list[SplitRow]:
        images: Counter[str] = Counter()
        captions: Counter[str] = Counter()
        for split, per_image, count in (
            self.images.values_list("split", "caption_count").annotate(Count("id")).order_by()
        ):
            images[split] += count
            captions[split] += per_image * count
        learned = self.texts[Split.TRAIN].words + self.texts[Split.UNASSIGNED].words
        rows = []
        for split in filter(images.__contains__, Split.values):
            text = self.texts[split]
            read = text.lengths.total()
            unseen = sum(uses for word, uses in text.words.items() if word not in learned)
            is_held_out = split in (Split.VAL, Split.TEST) and text.words
            mean = sum(length * count for length, count in text.lengths.items()) / read if read else None
            distinct = 100 * len(text.distinct) / read if read else None
            unseen_percent = 100 * unseen / text.words.total() if is_held_out else None
            rows.append(
                SplitRow(
                    split, images[split], captions[split], mean, len(text.words), distinct, unseen_percent
                )
            )
        return rows

    def agreement(self) -> list[Agreement]:
        """Return each author's mean Dice overlap of content words with other authors on the same image."""
        overlaps = defaultdict(list)
        for captions in self._written.values():
            for place, (author, words) in enumerate(captions):
                # Imported captions have no author, and are taken to be by different people.
                others = [
                    2 * len(words & theirs) / (len(words) + len(theirs) or 1)
                    for at, (other, theirs) in enumerate(captions)
                    if at != place and (author is None or other != author)
                ]
                if others:
                    overlaps[author].append(sum(others) / len(others))
        rows = [
            Agreement(author, len(shares), sum(shares) / len(shares)) for author, shares in overlaps.items()
        ]
        return sorted(rows, key=lambda row: row.overlap)
