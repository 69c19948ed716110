"""Keystrokes saved, in a replay of held-out captions and in the team's real work."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.urls import reverse

from captioning.captioners.auto import AutoCaptioner, load_auto
from captioning.completion.jobs.next_words import live_model, word_predictor
from datasets.core.captions import one_line
from datasets.core.selectors import dataset_of
from datasets.editor.completion import Phrases, local_phrases
from datasets.editor.keystrokes import fewest_keys, plain_keys, texts_within_reach
from datasets.editor.selectors import LATEST_CAPTIONS, caption_weights, most_common_sentences
from datasets.models import Dataset, Role, Split, User
from datasets.snapshots.services import FrozenImage, read_snapshot, take_snapshot
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.kinds import JobKind
from worker.models import Job

HELD_OUT = (Split.VAL.value, Split.TEST.value)


@dataclass(frozen=True)
class ReplayParams:
    split: str


EFFORT = JobKind("effort", ReplayParams, role=Role.ADMIN, queue="models")


def start_replay(*, dataset: Dataset, split: str, user: User | None = None, foreground: bool = False) -> Job:
    if split not in HELD_OUT:
        raise MocoError("Only `val` and `test` can be replayed: suggestions learn from the other splits.")
    if not dataset.has_captions_in(split):
        raise MocoError(f"The {split} split has no captions to replay. Put captioned images in it first.")
    return EFFORT.start(
        ReplayParams(split),
        title=f"Replay the {split} captions of {dataset.name}",
        dataset=dataset,
        user=user,
        link=reverse("suggestions", args=[dataset.slug]) + "#replay",
        foreground=foreground,
    )


@EFFORT.handler
def replay_split(job: JobContext, params: ReplayParams) -> dict[str, Any]:
    snapshot = take_snapshot(dataset=dataset_of(job))
    images = [image for image in read_snapshot(snapshot, [params.split]) if image.captions]
    result = replay(load_auto(snapshot, job), images, job)
    return {**result, "split": params.split, "snapshot": snapshot.number}


def replay(auto: AutoCaptioner, images: Sequence[FrozenImage], job: JobContext) -> dict[str, Any]:
    """Count the keys for each caption, typed as its image's first, without and with the model's live help."""
    texts = {pk: [caption.text for caption in image.captions] for pk, image in auto.known.by_id.items()}
    own = set(auto.dataset.images.values_list("id", flat=True))
    newest = sorted(
        (caption for pk in own & texts.keys() for caption in auto.known.by_id[pk].captions), reverse=True
    )
    shared = Phrases(most_common_sentences(caption.text for caption in newest[:LATEST_CAPTIONS]))
    model = live_model(auto.dataset)
    keys = live_keys = plain = captions = accepted = 0
    for done, (image, prediction) in enumerate(zip(images, auto.predict(images, job), strict=True)):
        job.progress(done, len(images), "Replaying captions")
        suggestions = [suggestion.text for suggestion in prediction.suggestions]
        starts = texts_within_reach(prediction.suggestions)
        similar = [*prediction.samples, *caption_weights(prediction.neighbours, texts)]
        sources = [local_phrases(similar, suggestions), shared]
        goals = [one_line(caption.text) for caption in image.captions]
        predicted = word_predictor(model, image.sha256, job).along(goals) if model else {}
        for text in goals:
            keys += fewest_keys(text, starts, sources)
            if model:
                live_keys += fewest_keys(text, starts, sources, predicted)
            plain += plain_keys(text)
            captions += 1
            accepted += text in suggestions
    return {
        "keystrokes_saved": 1 - keys / plain,
        "keystrokes_saved_live": 1 - live_keys / plain if model else None,
        "keystrokes": keys,
        "keystrokes_unaided": plain,
        "captions": captions,
        "suggested_exactly": accepted / captions,
    }
