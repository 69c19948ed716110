"""Keystrokes saved, in a replay of held-out captions and in the team's real work."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mean, median
from typing import Any

from django.urls import reverse
from rapidfuzz.distance import Levenshtein

from captioning.learning.auto import AutoCaptioner
from datasets.annotation.completion import Phrases, local_phrases
from datasets.annotation.sentences import LATEST_CAPTIONS, commonest, share_out
from datasets.annotation.typist import fewest_keys, plain_keys
from datasets.captions import one_line, repeat_key
from datasets.models import Claim, Dataset, Split, User
from datasets.models.dataset import LEARNING_SPLITS
from datasets.models.outputs import source_name
from datasets.snapshots import FrozenImage, read_snapshot, take_snapshot
from worker.context import JobContext
from worker.errors import MocoError
from worker.jobs import start_job
from worker.kinds import job_kind
from worker.models import Job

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
    shared = Phrases(commonest(caption.text for caption in newest[:LATEST_CAPTIONS]))
    keys = plain = captions = accepted = 0
    for done, (image, advice) in enumerate(zip(images, auto.advise(images, job), strict=True)):
        job.progress(done, len(images), "Replaying captions")
        suggestions = [each.text for each in advice.suggestions]
        sources = [local_phrases(share_out(advice.neighbours, texts), suggestions), shared]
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


@dataclass
class SourceRecord:
    """How people took one source's suggestions."""

    name: str
    offered: int = 0  # claims that it was on
    accepted: int = 0
    distances: list[int] = field(default_factory=list)  # in characters, for each caption begun from it
    seconds: list[float] = field(default_factory=list)

    @property
    def edited(self) -> int:
        return len(self.distances) - self.accepted

    @property
    def mean_distance(self) -> float | None:
        return mean(self.distances) if self.distances else None

    @property
    def median_seconds(self) -> float | None:
        return median(self.seconds) if self.seconds else None


def real_work(dataset: Dataset) -> tuple[list[SourceRecord], SourceRecord]:
    """A record for each source, and one for captions typed from nothing. Text counts as first submitted."""
    records: dict[str, SourceRecord] = defaultdict(lambda: SourceRecord(""))
    typed = SourceRecord("Typed from nothing")
    claims = dataset.claims.filter(state=Claim.State.SUBMITTED, is_rework=False)
    fields = (
        "suggestions",
        "answer",
        "caption__suggestion_model",
        "caption__suggestion_text",
        "caption__seconds",
    )
    for offered, text, source, suggested, seconds in claims.values_list(*fields).iterator():
        for name in {each["model"] for each in offered}:
            records[name].name = source_name(name)
            records[name].offered += 1
        record = records[source] if source else typed
        if source:
            record.distances.append(Levenshtein.distance(suggested, text))
            record.accepted += repeat_key(suggested) == repeat_key(text)
        else:
            typed.offered += 1
        if seconds is not None:
            record.seconds.append(seconds)
    return sorted(records.values(), key=lambda record: -record.offered), typed
