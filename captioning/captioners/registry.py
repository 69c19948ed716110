"""Finds a captioner by the name that `--model` gives it.

    choices, _ = runnable_captioners(dataset)        # for menus
    choice = find_captioner(dataset, "retrieval")    # checks a name, in any process
    captioner = choice.load(snapshot, job)           # in a job: this may import torch
    ranked = captioner.caption(frozen_images, job)

To add one, subclass `Captioner`, call `register`, and list the module in apps.py.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from captioning.captioners.base import Captioner
from captioning.captioners.trained import TrainedCaptioner
from captioning.models import TrainedModel
from captioning.models.trained import finished_models
from datasets.core.views import parse_id
from datasets.models import Dataset, Snapshot
from moco_common.errors import MocoError
from worker.context import JobContext

DEFAULT_CAPTIONER = "auto"
_FIRST = (DEFAULT_CAPTIONER, "retrieval")


@dataclass(frozen=True)
class CaptionerSpec:
    name: str
    label: str
    load: Callable[[Snapshot, JobContext], Captioner]
    oracle: bool = False  # it reads an image's references: mark it wherever it shows, and never rank it
    url: str = ""  # its own page, if it has one
    obstacle: Callable[[Dataset], str] = lambda dataset: ""  # says why it cannot run there, in any process


_REGISTERED: dict[str, CaptionerSpec] = {}


def register(choice: CaptionerSpec) -> None:
    _REGISTERED[choice.name] = choice


def list_captioners(dataset: Dataset) -> list[CaptionerSpec]:
    """The named captioners, then the dataset's finished models, newest first."""
    return [
        *sorted(_REGISTERED.values(), key=lambda spec: (spec.name not in _FIRST, spec.name)),
        *map(model_spec, finished_models(dataset)),
    ]


def runnable_captioners(dataset: Dataset) -> tuple[list[CaptionerSpec], list[tuple[str, str]]]:
    """Return those that a menu offers, and the label of each other one with the reason why it cannot run."""
    reasons = [(spec, spec.obstacle(dataset)) for spec in list_captioners(dataset)]
    runnable = [spec for spec, reason in reasons if not reason]
    return runnable, [(spec.label, reason) for spec, reason in reasons if reason]


def find_captioner(dataset: Dataset, name: str) -> CaptionerSpec:
    """A model trained on another dataset may be named too."""
    if name in _REGISTERED:
        return _REGISTERED[name]
    model = TrainedModel.objects.filter(pk=parse_id(name)).first()
    if model is None:
        names = ", ".join(choice.name for choice in list_captioners(dataset))
        raise MocoError(f"There is no model {name!r}. Choose from: {names}.")
    if not model.ready:
        raise MocoError(f"Model {model.pk} has not finished training.")
    return model_spec(model)


def model_spec(model: TrainedModel) -> CaptionerSpec:
    load = partial(TrainedCaptioner, model)
    return CaptionerSpec(str(model.pk), str(model), load, model.config.is_oracle, model.get_absolute_url())
