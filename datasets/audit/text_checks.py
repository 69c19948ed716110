"""The audit's checks on captions that need no model: repeats, lengths, counts and spelling."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import combinations, pairwise

from django.template.defaultfilters import pluralize
from rapidfuzz import process
from rapidfuzz.distance import OSA

from datasets.audit.services import CaptionRow, FindingDraft, Kind
from datasets.core import spelling
from datasets.core.captions import dedupe_key
from datasets.core.wording_rules import listed_phrases, whole_phrase
from datasets.models import Dataset, Split
from moco_common.english import content_words
from moco_common.languages import count_words

MIN_ALIKE = 3  # Two people often agree by chance.
ALIKE_SHARE = 0.7  # of two captions' content words
OWN_WORD_USES = 5  # different captions that make an unknown word one of the dataset's own
COMMONER = 10  # unless a word one slip away is this many times as common there
LONG_WORD = 8
UNSEEN_PAIR_SHARE = 0.001  # where neighbours say nothing, the commoner word wins


def repeated_captions(captions: Sequence[CaptionRow]) -> Iterator[FindingDraft]:
    alike = defaultdict(list)
    for caption in captions:
        alike[caption.image_id, dedupe_key(caption.text)].append(caption)
    for (image_id, _), same in alike.items():
        if len(same) > 1:
            message = f"The image has the same caption {len(same)} times."
            yield FindingDraft(Kind.DUPLICATE_CAPTION, [image_id], len(same), message, same)


def alike_captions(captions: Sequence[CaptionRow]) -> Iterator[FindingDraft]:
    """Yield a finding for each image whose captions differ, but only in a word or so."""
    by_image = defaultdict(list)
    for caption in captions:
        by_image[caption.image_id].append(caption)
    for image_id, own in by_image.items():
        if len(own) < MIN_ALIKE or len({dedupe_key(caption.text) for caption in own}) == 1:
            continue
        pairs = combinations([content_words(caption.text) for caption in own], 2)
        least = min(2 * len(one & other) / max(1, len(one) + len(other)) for one, other in pairs)
        if least >= ALIKE_SHARE:
            message = (
                f"All {len(own)} captions say one thing: any two share {least:.0%} of their words or more."
            )
            yield FindingDraft(Kind.ALIKE_CAPTIONS, [image_id], least, message, own[1:])


def length_outliers(dataset: Dataset, captions: Sequence[CaptionRow]) -> Iterator[FindingDraft]:
    for caption in captions:
        words = count_words(caption.text)
        if words < dataset.min_words:
            score = dataset.min_words / max(words, 0.5)
            limit = f"at least {dataset.min_words}"
        elif words > dataset.max_words:
            score = words / max(dataset.max_words, 1)
            limit = f"at most {dataset.max_words}"
        else:
            continue
        message = f"The caption has {words:,} word{pluralize(words)}; the dataset asks for {limit}."
        yield FindingDraft(Kind.CAPTION_LENGTH, [caption.image_id], score, message, [caption])


def avoided_phrases(dataset: Dataset, captions: Sequence[CaptionRow]) -> Iterator[FindingDraft]:
    patterns = {phrase: whole_phrase(phrase) for phrase in listed_phrases(dataset.avoided_phrases)}
    for caption in captions:
        if found := [f"“{phrase}”" for phrase, pattern in patterns.items() if pattern.search(caption.text)]:
            message = f"The caption says {' and '.join(found)}, which the dataset avoids."
            yield FindingDraft(Kind.AVOIDED_PHRASE, [caption.image_id], len(found), message, [caption])


def few_captions(dataset: Dataset) -> Iterator[FindingDraft]:
    """Yield a finding for each image short of captions, except those with no caption and no split."""
    target = dataset.captions_per_image
    short = dataset.images.filter(excluded=False, caption_count__lt=target)
    for pk, count in short.exclude(caption_count=0, split=Split.UNASSIGNED).values_list(
        "id", "caption_count"
    ):
        yield FindingDraft(
            Kind.FEW_CAPTIONS, [pk], target - count, f"The image has {count} of its {target} captions."
        )


def typos(dataset: Dataset, captions: Sequence[CaptionRow]) -> Iterator[FindingDraft]:
    if not dataset.checks_spelling:
        return
    usage = WordUsage({caption.text for caption in captions}, spelling.glossary_words(dataset.glossary))
    having = defaultdict(list)
    for caption in captions:
        for word in set(spelling.checked_words(caption.text)) - usage.known:
            having[word].append(caption)
    for word, found in having.items():
        if correction := usage.correction(word, [caption.text for caption in found]):
            where = f"{len(found):,} caption{pluralize(len(found))}"
            message = f"“{word}” may be a typo for “{correction}”, in {where}."
            # The more often the dataset has the correction, the surer it is.
            odds = min(usage.uses[part] for part in correction.split()) / usage.uses[word]
            image_ids = sorted({caption.image_id for caption in found})
            details = {"word": word, "correction": correction}
            yield FindingDraft(Kind.SPELLING, image_ids, odds / (1 + odds), message, found, details)


def _words(text: str) -> list[str]:
    """With an empty word at each end."""
    return ["", *re.findall(r"\w+", text.lower()), ""]


class WordUsage:
    """Word and word-pair counts over a dataset's distinct captions."""

    def __init__(self, texts: set[str], glossary: set[str]) -> None:
        self.known = spelling.dictionary().keys() | glossary
        self.uses = Counter(word for text in texts for word in set(spelling.checked_words(text)))
        self._pairs = Counter(pair for text in texts for pair in pairwise(_words(text)))
        own = {word for word, count in self.uses.items() if word in self.known or count >= OWN_WORD_USES}
        self._familiar = sorted(own | glossary)

    def correction(self, word: str, texts: list[str]) -> str:
        """Return the correction for an unknown word in `texts`, or "" if it seems right or has none."""
        nearest = self._likeliest_within(1, word, texts)
        if self.uses[word] >= OWN_WORD_USES and self.uses[nearest] < COMMONER * self.uses[word]:
            return ""
        found = nearest or self._split(word) or self._further(word, texts)
        return " ".join(map(self._meant, found.split()))

    def _meant(self, word: str) -> str:
        """Return the real word for one of the dataset's own that is close to it, as a habitual typo is."""
        return real if word not in self.known and _is_near(word, real := spelling.correction(word)) else word

    def _likeliest_within(self, max_distance: int, word: str, texts: list[str]) -> str:
        neighbours = [
            (words[at - 1], words[at + 1])
            for words in map(_words, texts)
            for at, other in enumerate(words)
            if other == word
        ]

        def likelihood(other: str) -> tuple[bool, float]:
            """A known word comes before one of the dataset's own."""
            uses = self.uses[other] + 1
            unseen = UNSEEN_PAIR_SHARE * uses
            fit = sum(
                (self._pairs[before, other] + unseen) * (self._pairs[other, after] + unseen)
                for before, after in neighbours
            )
            return other in self.known, fit / uses

        near = process.extract(
            word, self._familiar, scorer=OSA.distance, score_cutoff=max_distance, limit=None
        )
        return max((candidate for candidate, *_ in near if candidate != word), key=likelihood, default="")

    def _split(self, word: str) -> str:
        """Two of the dataset's words that lack the space between them."""
        for at in range(3, len(word) - 2):
            if min(self.uses[word[:at]], self.uses[word[at:]]) >= OWN_WORD_USES:
                return f"{word[:at]} {word[at:]}"
        return ""

    def _further(self, word: str, texts: list[str]) -> str:
        correction = self._likeliest_within(_max_slips(word), word, texts) or spelling.correction(word)
        return correction if _is_near(word, correction) else ""


def _max_slips(word: str) -> int:
    """Two slips turn a short word into almost any other, so only a long one may have them."""
    return 2 if len(word) >= LONG_WORD else 1


def _is_near(word: str, other: str) -> bool:
    return OSA.distance(word, other) <= _max_slips(word)


def typo_check(dataset: Dataset, texts: set[str]) -> Callable[[str], bool]:
    """Return a test for whether a sentence is free of typos, judging words by their use in `texts`."""
    if not dataset.checks_spelling:
        return lambda text: True
    usage = WordUsage(texts, spelling.glossary_words(dataset.glossary))
    is_typo = cache(lambda word: word not in usage.known and bool(usage.correction(word, [])))
    return lru_cache(50_000)(lambda text: not any(map(is_typo, spelling.checked_words(text))))
