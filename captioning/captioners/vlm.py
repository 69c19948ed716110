"""The `vlm` captioner: a pretrained vision-language model that has learned nothing from the dataset."""

from collections.abc import Sequence

from django.conf import settings

from captioning.captioners.base import Captioner, usable
from captioning.captioners.briefs import brief_for
from captioning.captioners.generations import samples_of
from captioning.captioners.languages import english_only, knows_language
from captioning.captioners.registry import CaptionerSpec, register
from captioning.embeddings.services import load_pictures
from captioning.embeddings.tokens import image_features
from captioning.embeddings.weights import fetch_weights
from captioning.ml.data import Candidate, deduplicate
from captioning.ml.encoders.families import FAMILIES, is_named_smolvlm
from captioning.ml.errors import ModelUnavailable
from captioning.ml.methods.vlm.config import PARAGRAPH_PROMPT, PARAGRAPH_TOKENS, PROMPT, Brief
from captioning.ml.sentences import has_unknown_name, split_sentences
from captioning.models import Learning
from datasets.core.spelling import glossary_words
from datasets.core.suggestions import SuggestionDraft
from datasets.labels.wording import get_wording
from datasets.models import Dataset, Snapshot
from datasets.snapshots.services import FrozenImage
from worker.context import JobContext

VERSION = 2  # of the way that it writes, so that what it wrote in an earlier way is not used


def vlm_obstacle(dataset: Dataset, learning: Learning | None = None) -> str:
    """Say why the dataset's model cannot write for it, as far as its name tells."""
    name = (learning or Learning.of(dataset)).vlm_name
    if not name:
        return "MOCO_VLM is off. Name a vision-language model on the dataset's Suggestions page."
    return english_only(name, dataset) if is_named_smolvlm(name) else ""


class VlmCaptioner(Captioner):
    name = "vlm"

    def __init__(self, snapshot: Snapshot, job: JobContext, learning: Learning | None = None) -> None:
        from captioning.ml.devices import images_at_once, pick_device

        learning = learning or Learning.of(snapshot.dataset)
        if reason := vlm_obstacle(snapshot.dataset, learning):
            raise ModelUnavailable(reason)
        self.model_name = learning.vlm_name
        self.prompt = learning.prompt_for(snapshot.dataset)
        self.is_paragraph = snapshot.dataset.has_paragraphs
        self.wording = get_wording(snapshot.dataset)
        self.glossary = glossary_words(snapshot.dataset.glossary)
        self.decoding = {"model": self.model_name, "prompt": self.prompt}
        self.device = pick_device(settings.MOCO_DEVICE)
        self.save_every = images_at_once(self.device)
        fetch_weights(self.model_name, job)
        if not knows_language(self.model_name, snapshot.dataset):
            raise ModelUnavailable(english_only(self.model_name, snapshot.dataset))

    def version(self, image: FrozenImage) -> object:
        return [VERSION, self.model_name, brief_for(image, self.prompt, self.wording, self.is_paragraph)]

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        found = samples_of(self, images, job)
        return [deduplicate(found[image.id]) for image in images]

    def sample(
        self, images: Sequence[FrozenImage], job: JobContext, guide: str = ""
    ) -> list[list[SuggestionDraft]]:
        from captioning.ml.encoders.loading import load_once
        from captioning.ml.encoders.pretrained import model_type
        from captioning.ml.methods.vlm.language_model import untuned_model
        from captioning.ml.methods.vlm.untuned import MAX_TOKENS, sample_untuned
        from captioning.ml.methods.vlm.whole_model import WholeModel

        briefs = [brief_for(image, self.prompt, self.wording, self.is_paragraph) for image in images]
        if model_type(self.model_name) in FAMILIES:
            features = image_features([image.sha256 for image in images], self.model_name, job=job)
            written = sample_untuned(untuned_model(self.model_name, self.device), features, briefs, guide)
        else:
            mention = f" Mention: {guide}." if guide else ""
            prompts = [brief.with_facts(brief.prompt) + mention for brief in briefs]
            pictures = load_pictures([image.sha256 for image in images])
            written = load_once(WholeModel, self.model_name, self.device).sample(
                pictures, prompts, PARAGRAPH_TOKENS if self.is_paragraph else MAX_TOKENS
            )
        return [
            usable(self._without_invented_names(candidates, brief, guide), self.name)
            for candidates, brief in zip(written, briefs, strict=True)
        ]

    def _without_invented_names(
        self, candidates: list[Candidate], brief: Brief, guide: str
    ) -> list[Candidate]:
        """Drop sentences with a name or a number that nobody gave the model."""
        # An admin's prompt may ask for names, or for German nouns.
        if brief.prompt not in (PROMPT, PARAGRAPH_PROMPT):
            return candidates
        known = self.glossary | set(" ".join([*brief.names, guide]).lower().split())
        kept = []
        for candidate in candidates:
            sentences = split_sentences(candidate.text) if brief.is_paragraph else [candidate.text]
            text = " ".join(sentence for sentence in sentences if not has_unknown_name(sentence, known))
            kept.append(candidate._replace(text=text))
        return kept


register(CaptionerSpec("vlm", "Vision-language model", VlmCaptioner, obstacle=vlm_obstacle))
