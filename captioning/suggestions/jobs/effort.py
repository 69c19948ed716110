"""Keystrokes saved, in a replay of held-out captions and in the team's real work."""

from collections.abc import Sequence
from typing import Any

from django.urls import reverse

from captioning.captioners.auto import AutoCaptioner
from datasets.annotation.completion import Phrases, local_phrases
from datasets.annotation.keystrokes import fewest_keys, plain_keys
from datasets.annotation.selectors.sentences import LATEST_CAPTIONS, caption_weights, most_common_sentences
from datasets.core.captions import one_line
from datasets.models import Dataset, Split, User
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import FrozenImage, read_snapshot, take_snapshot
from moco_common.errors import MocoError
from worker.context import JobContext
from worker.models import Job
from worker.registry import job_kind
from worker.services import start_job

HELD_OUT = (Split.VAL.value, Split.TEST.value)


def start_replay(*, dataset: Dataset, split: str, user: User | None = None, foreground: bool = False) -> Job:
    if split not in HELD_OUT:
        raise MocoError("Only `val` and `test` can be replayed: suggestions learn from the other splits.")
    if not dataset.has_captions_in(split):
        raise MocoError(f"The {split} split has no captions to replay. Put captioned images in it first.")
    return start_job(
        kind="effort",
        title=f"Replay the {split} captions of {dataset.name}",
        params={"dataset": dataset.pk, "split": split},
        scope=dataset.slug,
        user=user,
        link=reverse("effort", args=[dataset.slug]),
        foreground=foreground,
    )


@job_kind("effort", queue="models")
def replay_split(job: JobContext) -> dict[str, Any]:
    dataset, split = Dataset.objects.get(pk=job.params["dataset"]), job.params["split"]
    snapshot = take_snapshot(dataset=dataset)
    known = list(read_snapshot(snapshot, LEARNING_SPLITS))
    images = [image for image in read_snapshot(snapshot, [split]) if image.captions]
    result = replay(AutoCaptioner(dataset, known, job), known, images, job)
    return {**result, "split": split, "snapshot": snapshot.number}


def replay(
    auto: AutoCaptioner, known: Sequence[FrozenImage], images: Sequence[FrozenImage], job: JobContext
) -> dict[str, Any]:
    """Each caption is typed as if it were its image's first, since the others may not inform it."""
    texts = {image.id: [caption.text for caption in image.captions] for image in known}
    newest = sorted((caption for image in known for caption in image.captions), reverse=True)
    shared = Phrases(most_common_sentences(caption.text for caption in newest[:LATEST_CAPTIONS]))
    keys = plain = captions = accepted = 0
    for done, (image, predictions) in enumerate(zip(images, auto.predict(images, job), strict=True)):
        job.progress(done, len(images), "Replaying captions")
        suggestions = [each.text for each in predictions.suggestions]
        sources = [local_phrases(caption_weights(predictions.neighbours, texts), suggestions), shared]
        for caption in image.captions:
            text = one_line(caption.text)
            keys += fewest_keys(text, suggestions, sources)
            plain += plain_keys(text)
            captions += 1
            accepted += text in suggestions
    return {
        "keystrokes_saved": 1 - keys / plain,
        "keystrokes": keys,
        "keystrokes_unaided": plain,
        "captions": captions,
        "suggested_exactly": accepted / captions,
    }
