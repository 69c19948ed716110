"""The `endpoint` captioner: a vision model on a server that the admin names."""

from collections.abc import Sequence

from captioning.captioners.base import Captioner
from captioning.captioners.briefs import brief_for
from captioning.captioners.endpoint_client import ENDPOINT_OFF, Endpoint, Refused
from captioning.captioners.registry import CaptionerSpec, register
from captioning.ml.methods.vlm.config import PROMPT
from captioning.models import Learning
from datasets.core.captions import clean_text
from datasets.core.languages import language_name
from datasets.core.spelling import preferred_terms
from datasets.core.suggestions import SuggestionDraft
from datasets.core.wording_rules import listed_phrases
from datasets.labels.wording import get_wording
from datasets.models import Dataset, Snapshot
from datasets.snapshots.services import FrozenImage
from moco_common.errors import MocoError
from worker.context import JobContext


class EndpointCaptioner(Captioner):
    name = "endpoint"
    save_every = 10
    runs_alone = True

    def __init__(self, snapshot: Snapshot, job: JobContext) -> None:
        learning = Learning.of(snapshot.dataset)
        self.dataset = snapshot.dataset
        self.endpoint = Endpoint(learning)
        self.wording = get_wording(snapshot.dataset)
        self.prompt = _instructions(snapshot.dataset, learning.vlm_prompt)
        self.decoding = {"model": learning.endpoint_model, "prompt": self.prompt, **self.endpoint.options}

    def version(self, image: FrozenImage) -> object:
        return [self.endpoint.url, self.decoding, self._prompt_for(image)]

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        ranked: list[list[SuggestionDraft]] = []
        for image in images:
            job.progress(len(ranked), len(images), "Asking the endpoint")
            try:
                ranked.append([self._suggestion(image, job)])
                self.endpoint.note_outcome(image, None, job)
            except Refused as refusal:
                self.endpoint.note_outcome(image, refusal, job)
                ranked.append([])
        return ranked

    def _suggestion(self, image: FrozenImage, job: JobContext) -> SuggestionDraft:
        text, confidence = self.endpoint.ask(image, self._prompt_for(image), job)
        try:
            return SuggestionDraft(clean_text(text.strip('"“”'), self.dataset), self.name, confidence)
        except MocoError as error:
            raise Refused(f"The endpoint's answer cannot be used. {error}") from error

    def _prompt_for(self, image: FrozenImage) -> str:
        names = brief_for(image, self.prompt, self.wording).names
        facts = f"The image is known to show: {', '.join(names)}. Use these names."
        return f"{self.prompt}\n\n{facts}" if names else self.prompt


def _instructions(dataset: Dataset, own_prompt: str) -> str:
    """Return the admin's prompt or ours, with the team's limits, guidelines and wording."""
    length = f"{dataset.min_words} to {dataset.max_words} words"
    if own_prompt == PROMPT:
        shape = "a paragraph" if dataset.has_paragraphs else "a single sentence"
        parts = [f"Write one caption for this image: {shape} of {length}. Answer with it alone."]
    else:
        parts = [own_prompt, f"Answer with the caption alone, in {length}."]
    if not dataset.is_english:
        parts.append(f"Write in {language_name(dataset.language)}.")
    if dataset.guidelines:
        parts.append(f"Follow these guidelines:\n{dataset.guidelines}")
    if glossary := preferred_terms(dataset.glossary):
        terms = [
            term + (f" (not {', '.join(others)})" if others else "") for term, others in glossary.items()
        ]
        parts.append(f"Use these terms where they apply: {'; '.join(terms)}.")
    if avoided := listed_phrases(dataset.avoided_phrases):
        parts.append(f"Never write these phrases: {'; '.join(avoided)}.")
    return "\n\n".join(parts)


def _obstacle(dataset: Dataset) -> str:
    return "" if Learning.of(dataset).endpoint_url else ENDPOINT_OFF


register(CaptionerSpec("endpoint", "Endpoint", EndpointCaptioner, obstacle=_obstacle))
