"""The `vlm` captioner: a pretrained vision-language model that has learned nothing from the dataset."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.conf import settings

from captioning.captioners.base import Captioner, usable
from captioning.captioners.generations import samples_of
from captioning.captioners.registry import CaptionerSpec, register
from captioning.embeddings.services import image_vectors, load_picture
from captioning.embeddings.weights import fetch_weights
from captioning.ml.data import Candidate, deduplicate
from captioning.models import Learning
from datasets.core.suggestions import SuggestionDraft
from datasets.labels.wording import get_wording
from datasets.models import Snapshot
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import FrozenImage
from moco_common.errors import MocoError
from worker.context import JobContext

if TYPE_CHECKING:
    from captioning.ml.methods.vlm.language_model import LanguageModel

MAX_LABELS = 5


class VlmCaptioner(Captioner):
    name = "vlm"
    save_every = 4

    def __init__(self, snapshot: Snapshot, job: JobContext, learning: Learning | None = None) -> None:
        learning = learning or Learning.of(snapshot.dataset)
        if not learning.vlm_name:
            raise MocoError("MOCO_VLM is off. Name a vision-language model on the dataset's Learning page.")
        self.model_name, self.prompt = learning.vlm_name, learning.vlm_prompt
        self.wording = get_wording(snapshot.dataset)
        self.decoding = {"model": self.model_name, "prompt": self.prompt}
        fetch_weights(self.model_name, job)

    def prompt_for(self, image: FrozenImage) -> str:
        """Add the image's labels to the prompt. Those of `val` and `test` would flatter the scores there."""
        counts = Counter(label.name for label in image.labels if image.split in LEARNING_SPLITS)
        names = [self.wording.name_of(name).name for name, _ in counts.most_common(MAX_LABELS)]
        return f"{self.prompt} It shows: {', '.join(names)}." if names else self.prompt

    def version(self, image: FrozenImage) -> object:
        return [self.model_name, self.prompt_for(image)]

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[SuggestionDraft]]:
        found = samples_of(self, images, job)
        return [deduplicate(found[image.id]) for image in images]

    def sample(
        self, images: Sequence[FrozenImage], job: JobContext, guide: str = ""
    ) -> list[list[SuggestionDraft]]:
        from captioning.ml.devices import pick_device
        from captioning.ml.encoders.loading import load_once
        from captioning.ml.methods.vlm.untuned import ChatModel, sample_untuned

        prompts = {image.id: self.prompt_for(image) for image in images}
        found: dict[int, list[Candidate]] = {}
        if model := self.language_model():
            for prompt in dict.fromkeys(prompts.values()):
                alike = [image for image in images if prompts[image.id] == prompt]
                tokens = image_vectors([image.sha256 for image in alike], self.model_name, job=job)
                written = sample_untuned(model, tokens, prompt, guide)
                found.update(zip((image.id for image in alike), written, strict=True))
        else:
            chat = load_once(ChatModel, self.model_name, pick_device(settings.MOCO_DEVICE))
            for image in images:
                prompt = prompts[image.id] + f" Mention: {guide}." * bool(guide)
                found[image.id] = chat.sample(load_picture(image.sha256), prompt)
        return [usable(found[image.id], self.name) for image in images]

    def language_model(self) -> "LanguageModel | None":
        """Load the model's language half, if it is of a kind that runs on cached image tokens."""
        from captioning.ml.devices import pick_device
        from captioning.ml.encoders.loading import load_once
        from captioning.ml.encoders.pretrained import model_type
        from captioning.ml.encoders.vlm import TUNABLE_TYPES
        from captioning.ml.methods.vlm.language_model import LanguageModel

        if model_type(self.model_name) not in TUNABLE_TYPES:
            return None
        return load_once(LanguageModel, self.model_name, pick_device(settings.MOCO_DEVICE))


register(CaptionerSpec("vlm", "Vision-language model", VlmCaptioner))
