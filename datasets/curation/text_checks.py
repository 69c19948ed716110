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
LONG_WORD = 8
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
    known = spelling.dictionary().keys() | spelling.glossary_words(dataset.glossary)
    texts = {caption.text for caption in captions}
    uses = Counter(word for text in texts for word in set(spelling.checked_words(text)))
    own_words = {word for word, count in uses.items() if word in known or count >= OWN_WORD_USES}
    familiar = sorted(own_words | spelling.glossary_words(dataset.glossary))
    having = defaultdict(list)
    for caption in captions:
        for word in set(spelling.checked_words(caption.text)) - known:
            having[word].append(caption)
    for word, found in having.items():
        correction = _commonest_within(1, word, familiar, uses)
        if word in own_words and uses[correction] < COMMONER * uses[word]:
            continue
        if correction := correction or _split(word, uses) or _further(word, familiar, uses):
            where = f"{len(found):,} caption{pluralize(len(found))}"
            message = f"“{word}” may be a typo for “{correction}”, in {where}."
            # The more often the dataset has the correction, the surer it is.
            odds = min(uses[part] for part in correction.split()) / uses[word]
            image_ids = sorted({each.image_id for each in found})
            details = {"word": word, "correction": correction}
            yield Found(Kind.SPELLING, image_ids, odds / (1 + odds), message, found, details)


def _commonest_within(slips: int, word: str, familiar: list[str], uses: Counter[str]) -> str:
    near = process.extract(word, familiar, scorer=OSA.distance, score_cutoff=slips, limit=None)
    # A dictionary word comes first, since one of the dataset's own may be a habitual typo.
    others = (each for each, *_ in near if each != word)
    return max(others, key=lambda each: (each in spelling.dictionary(), uses[each]), default="")


def _split(word: str, uses: Counter[str]) -> str:
    """Two of the dataset's words that lack the space between them."""
    halves = [(word[:at], word[at:]) for at in range(3, len(word) - 2)]
    return next((" ".join(pair) for pair in halves if min(map(uses.__getitem__, pair)) >= OWN_WORD_USES), "")


def _further(word: str, familiar: list[str], uses: Counter[str]) -> str:
    """Two slips turn a short word into almost any other, so only a long one may have them."""
    slips = 2 if len(word) >= LONG_WORD else 1
    correction = _commonest_within(slips, word, familiar, uses) or spelling.correction(word)
    return correction if OSA.distance(word, correction) <= slips else ""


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
