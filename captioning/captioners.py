"""The one way to anything that writes captions, by the name that `--model` gives it.

    choices = list_captioners(dataset)               # for menus
    choice = find_captioner(dataset, "retrieval")    # checks a name, in any process
    captioner = choice.load(snapshot, job)           # in a job: this may import torch
    ranked = captioner.caption(frozen_images, job)

To add one, subclass `Captioner`, call `register`, and list the module in apps.py.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from captioning.examples import as_examples, captions_by_hash, images_to_caption
from captioning.ml import retrieval
from captioning.ml.config import DEFAULT_ENCODER
from captioning.model_store import load_stored
from captioning.models import TrainedModel
from captioning.models.trained import finished_models
from datasets.models import Dataset, Snapshot
from datasets.models.dataset import LEARNING_SPLITS
from datasets.pages import as_id
from datasets.snapshots import FrozenImage, read_snapshot
from datasets.suggestions import Suggested
from worker.context import JobContext
from worker.errors import MocoError

DEFAULT_CAPTIONER = "auto"
_FIRST = (DEFAULT_CAPTIONER, "retrieval")
_WRITING = "Writing captions"
_BATCH = 256


class Captioner:
    decoding: dict[str, Any] = {}  # the settings that shape its captions, as JSON values
    seed: int | None = None  # of its training; None if nothing in it is random
    learned_hashes: Collection[str] = frozenset()  # of the images whose captions it learned from
    learned_captions: Sequence[str] = ()
    saved_at_once = 10_000  # fewer for a slow one, so that a stopped job loses little

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[Suggested]]:
        """For each image its captions, best first; none if it has nothing to say. Reports progress."""
        raise NotImplementedError


@dataclass(frozen=True)
class Choice:
    name: str
    label: str
    load: Callable[[Snapshot, JobContext], Captioner]
    oracle: bool = False  # it reads an image's references: mark it wherever it shows, and never rank it
    url: str = ""  # its own page, if it has one


_REGISTERED: dict[str, Choice] = {}


def register(choice: Choice) -> None:
    _REGISTERED[choice.name] = choice


def list_captioners(dataset: Dataset) -> list[Choice]:
    """The named captioners, then the dataset's finished models, newest first."""
    return [
        *sorted(_REGISTERED.values(), key=lambda each: (each.name not in _FIRST, each.name)),
        *map(model_choice, finished_models(dataset)),
    ]


def find_captioner(dataset: Dataset, name: str) -> Choice:
    """A model trained on another dataset may be named too."""
    if name in _REGISTERED:
        return _REGISTERED[name]
    model = TrainedModel.objects.filter(pk=as_id(name)).first()
    if model is None:
        names = ", ".join(choice.name for choice in list_captioners(dataset))
        raise MocoError(f"There is no model {name!r}. Choose from: {names}.")
    if not model.ready:
        raise MocoError(f"Model {model.pk} has not finished training.")
    return model_choice(model)


def model_choice(model: TrainedModel) -> Choice:
    load = partial(TrainedCaptioner, model)
    return Choice(str(model.pk), str(model), load, model.config.is_oracle, model.get_absolute_url())


class RetrievalCaptioner(Captioner):
    """It knows the snapshot's captions outside `val` and `test`, and never uses an image's own."""

    decoding = {
        "encoder": DEFAULT_ENCODER,
        "neighbours": retrieval.NEIGHBOURS,
        "temperature": retrieval.TEMPERATURE,
    }

    def __init__(self, snapshot: Snapshot, job: JobContext) -> None:
        captions = captions_by_hash(read_snapshot(snapshot, LEARNING_SPLITS))
        if not captions:
            raise MocoError(
                "Retrieval needs captioned images in `train` or `unassigned`. Caption a few first."
            )
        self.retriever = retrieval.Retriever(as_examples(captions, job))
        self.learned_hashes = frozenset(captions)
        self.learned_captions = self.retriever.memory.texts

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[Suggested]]:
        ranked: list[list[Suggested]] = []
        for candidates in self.retriever.write(images_to_caption(images, job)) if images else ():
            ranked.append([Suggested(text, "retrieval", confidence) for text, confidence in candidates])
            job.progress(len(ranked), len(images), _WRITING)
        return ranked


class TrainedCaptioner(Captioner):
    def __init__(self, row: TrainedModel, snapshot: Snapshot, job: JobContext) -> None:
        job.progress(0, 0, "Loading the model")
        model = load_stored(row.file_name)
        self.name, self.network, self.config = str(row.pk), model.network, model.description.config
        self.decoding, self.seed = self.config.decoding(), self.config.seed
        self.learned_hashes = frozenset(model.description.learned_hashes)
        self.learned_captions = model.description.learned_captions

    def caption(self, images: Sequence[FrozenImage], job: JobContext) -> list[list[Suggested]]:
        examples = images_to_caption(images, job, self.config.encoder, oracle=self.config.is_oracle)
        ranked: list[list[Suggested]] = []
        for start in range(0, len(images), _BATCH):
            job.progress(start, len(images), _WRITING)
            for candidates in self.network.write(
                examples.take(range(start, min(start + _BATCH, len(images))))
            ):
                ranked.append([Suggested(text, self.name, confidence) for text, confidence in candidates])
        return ranked


register(Choice("retrieval", "Retrieval", RetrievalCaptioner))
