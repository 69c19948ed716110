"""The base class of everything that writes captions."""

from collections.abc import Collection, Sequence
from typing import Any

from captioning.ml.data import Candidate
from captioning.ml.sentences import has_loop, is_bare_list, mend_articles, quotes_text, split_sentences
from datasets.core.languages import looks_english
from datasets.core.suggestions import SuggestionDraft
from datasets.snapshots.services import FrozenImage
from worker.context import JobContext

WRITING_STAGE = "Writing captions"


class Captioner:
    name: str  # as `--model` names it
    decoding: dict[str, Any] = {}  # the settings that shape its captions, as JSON values
    seed: int | None = None  # of its training; None if nothing in it is random
    learned_hashes: Collection[str] = frozenset()  # of the images whose captions it learned from
    learned_captions: Sequence[str] = ()
    save_every = 10_000  # fewer for a slow one, so that a stopped job loses little
    runs_alone = False  # other workers must not run it too, as when it keeps to a rate limit
    encoders_used: Collection[str] = ()  # so that a score from one of them can be marked

    @property
    def warnings(self) -> list[str]:
        """What an evaluation of it should say."""
        return []

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        """Return each image's suggestions, best first, and report progress. An image may get none."""
        raise NotImplementedError

    def sample(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        """Return each image's candidates for `auto` to rank. A repeat counts as another vote."""
        return self.caption(images, job)

    def version(self, image: FrozenImage) -> object:
        """Return JSON values that change whenever its captions of this image would."""
        return self.decoding


def usable(candidates: Sequence[Candidate], name: str) -> list[SuggestionDraft]:
    """Turn a small model's samples into suggestions. A paragraph loses only its unusable sentences."""
    suggestions = []
    for text, confidence in candidates:
        sentences = split_sentences(text)
        kept = " ".join(filter(None, map(_usable_sentence, sentences if len(sentences) > 1 else [text])))
        if kept:
            suggestions.append(SuggestionDraft(kept, name, confidence))
    return suggestions


def _usable_sentence(text: str) -> str:
    """Return nothing for a loop, a bare list, or a sign's words, which are more often made up than read."""
    if has_loop(text) or is_bare_list(text) or quotes_text(text):
        return ""
    return mend_articles(text) if looks_english(text) else text
