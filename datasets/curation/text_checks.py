"""The audit's checks on captions that need no model."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import regex
from django.template.defaultfilters import pluralize
from rapidfuzz import process
from rapidfuzz.distance import OSA

from datasets import spelling
from datasets.captions import repeat_key
from datasets.curation.findings import Found, Kind, Written
from datasets.models import Dataset, Split

OWN_WORD_USES = 5  # different captions that make an unknown word one of the dataset's own
COMMONER = 10  # unless a word one slip away is this many times as common there
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")


def repeated_captions(captions: Sequence[Written]) -> Iterator[Found]:
    alike = defaultdict(list)
    for caption in captions:
        alike[caption.image_id, repeat_key(caption.text)].append(caption)
    for (image_id, _), same in alike.items():
        if len(same) > 1:
            message = f"The image has the same caption {len(same)} times."
            yield Found(Kind.DUPLICATE_CAPTION, [image_id], len(same), message, same)


def typos(dataset: Dataset, captions: Sequence[Written]) -> Iterator[Found]:
    if not dataset.check_spelling:
        return
    dictionary, glossary = spelling.dictionary(), spelling.glossary_words(dataset.glossary)
    uses = Counter(
        word for text in {each.text for each in captions} for word in set(spelling.checked_words(text))
    )
    familiar = {
        word for word, count in uses.items() if word in dictionary or count >= OWN_WORD_USES
    } | glossary
    having = defaultdict(list)
    for caption in captions:
        for word in set(spelling.checked_words(caption.text)):
            if word not in dictionary and word not in glossary:
                having[word].append(caption)
    candidates = sorted(familiar)
    for word, found in having.items():
        near = process.extract(word, candidates, scorer=OSA.distance, score_cutoff=1, limit=None)
        correction = max((each for each, *_ in near if each != word), key=uses.__getitem__, default="")
        if word in familiar and uses[correction] < COMMONER * uses[word]:
            continue
        if correction := correction or _split(word, uses) or spelling.correction(word):
            message = f"“{word}” may be a typo for “{correction}”, in {len(found):,} caption{pluralize(len(found))}."
            # The more often the dataset has the correction, the surer it is.
            score = min(uses[part] for part in correction.split()) / uses[word]
            image_ids = sorted({each.image_id for each in found})
            details = {"word": word, "correction": correction}
            yield Found(Kind.SPELLING, image_ids, score / (1 + score), message, found, details)


def _split(word: str, uses: Counter[str]) -> str:
    """Two of the dataset's words that lack the space between them."""
    halves = [(word[:at], word[at:]) for at in range(3, len(word) - 2)]
    return next((" ".join(pair) for pair in halves if min(uses[half] for half in pair) >= OWN_WORD_USES), "")


def odd_lengths(dataset: Dataset, captions: Sequence[Written]) -> Iterator[Found]:
    for caption in captions:
        # Where there are no spaces, a word is about two characters.
        words = len(_UNSPACED.sub(" ", caption.text).split()) + len(_UNSPACED.findall(caption.text)) // 2
        if words < dataset.min_words:
            score, limit = dataset.min_words / max(words, 0.5), f"at least {dataset.min_words}"
        elif words > dataset.max_words:
            score, limit = words / max(dataset.max_words, 1), f"at most {dataset.max_words}"
        else:
            continue
        message = f"The caption has {words:,} word{pluralize(words)}; the dataset asks for {limit}."
        yield Found(Kind.CAPTION_LENGTH, [caption.image_id], score, message, [caption])


def few_captions(dataset: Dataset) -> Iterator[Found]:
    """An image with no captions and no split is only waiting for its turn."""
    target = dataset.captions_per_image
    short = dataset.images.filter(excluded=False, caption_count__lt=target)
    for pk, count in short.exclude(caption_count=0, split=Split.UNASSIGNED).values_list(
        "id", "caption_count"
    ):
        yield Found(
            Kind.FEW_CAPTIONS, [pk], target - count, f"The image has {count} of its {target} captions."
        )
