"""The `vlm` captioner: a pretrained vision-language model that has learned nothing from the dataset."""

from collections import Counter
from collections.abc import Sequence

from django.conf import settings

from captioning.captioners.base import Captioner, usable
from captioning.captioners.generations import samples_of
from captioning.captioners.registry import CaptionerSpec, register
from captioning.embeddings.services import image_vectors, load_picture
from captioning.embeddings.weights import fetch_weights
from captioning.ml.data import Candidate, deduplicate
from captioning.ml.methods.vlm.config import PROMPT, Brief
from captioning.ml.sentences import has_unknown_name
from captioning.models import Learning
from datasets.core.spelling import glossary_words
from datasets.core.suggestions import SuggestionDraft
from datasets.labels.wording import ClassName, get_wording
from datasets.models import Snapshot
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import FrozenImage
from moco_common.english import number_word
from moco_common.errors import MocoError
from worker.context import JobContext

MAX_LABELS = 5
MAX_SUBJECTS = 2
MAX_COUNTED = 6


class VlmCaptioner(Captioner):
    name = "vlm"

    def __init__(self, snapshot: Snapshot, job: JobContext, learning: Learning | None = None) -> None:
        from captioning.ml.devices import images_at_once, pick_device

        learning = learning or Learning.of(snapshot.dataset)
        if not learning.vlm_name:
            raise MocoError(
                "MOCO_VLM is off. Name a vision-language model on the dataset's Suggestions page."
            )
        self.model_name = learning.vlm_name
        self.prompt = learning.vlm_prompt
        self.wording = get_wording(snapshot.dataset)
        self.glossary = glossary_words(snapshot.dataset.glossary)
        self.decoding = {"model": self.model_name, "prompt": self.prompt}
        self.device = pick_device(settings.MOCO_DEVICE)
        self.save_every = images_at_once(self.device)
        fetch_weights(self.model_name, job)

    def brief_for(self, image: FrozenImage) -> Brief:
        """Tell the model the image's labels. Those of `val` and `test` would flatter the scores there."""
        labels = image.labels if image.split in LEARNING_SPLITS else []
        classes = Counter(self.wording.name_of(label.name) for label in labels).most_common(MAX_LABELS)
        subjects = [self._counted(name, count) for name, count in classes[:MAX_SUBJECTS]]
        return Brief(self.prompt, [name.name for name, _ in classes], " and ".join(subjects))

    def _counted(self, name: ClassName, count: int) -> str:
        if count == 1:
            return f"{name.article} {name.name}".strip()
        amount = number_word(count) if count <= MAX_COUNTED else "many"
        return f"{amount} {name.plural} aircraft" if self.wording.is_aircraft else f"{amount} {name.plural}"

    def version(self, image: FrozenImage) -> object:
        return [self.model_name, self.brief_for(image)]

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        found = samples_of(self, images, job)
        return [deduplicate(found[image.id]) for image in images]

    def sample(
        self, images: Sequence[FrozenImage], job: JobContext, guide: str = ""
    ) -> list[list[SuggestionDraft]]:
        from captioning.ml.encoders.loading import load_once
        from captioning.ml.encoders.pretrained import model_type
        from captioning.ml.encoders.vlm import TUNABLE_TYPES
        from captioning.ml.methods.vlm.language_model import LanguageModel
        from captioning.ml.methods.vlm.untuned import ChatModel, sample_untuned

        briefs = [self.brief_for(image) for image in images]
        if model_type(self.model_name) in TUNABLE_TYPES:
            features = image_vectors([image.sha256 for image in images], self.model_name, job=job)
            model = load_once(LanguageModel, self.model_name, self.device)
            written = sample_untuned(model, features, briefs, guide)
        else:
            chat = load_once(ChatModel, self.model_name, self.device)
            mention = f" Mention: {guide}." if guide else ""
            written = [
                chat.sample(load_picture(image.sha256), brief.with_facts(brief.prompt) + mention)
                for image, brief in zip(images, briefs, strict=True)
            ]
        return [
            usable(self._without_invented_names(candidates, brief, guide), self.name)
            for candidates, brief in zip(written, briefs, strict=True)
        ]

    def _without_invented_names(
        self, candidates: list[Candidate], brief: Brief, guide: str
    ) -> list[Candidate]:
        """Drop sentences with a name or a number that nobody gave the model."""
        if brief.prompt != PROMPT:  # An admin's prompt may ask for names, or for German nouns.
            return candidates
        known = self.glossary | set(" ".join([*brief.names, guide]).lower().split())
        return [candidate for candidate in candidates if not has_unknown_name(candidate.text, known)]


register(CaptionerSpec("vlm", "Vision-language model", VlmCaptioner))
