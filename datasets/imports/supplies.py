"""Records what each batch supplies for each image, which is what undoing a batch works from."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from datasets.imports.fields import Step, apply
from datasets.imports.plan import SourcedEntry, entry_content
from datasets.models import Batch, Supply, WaitingEntry
from worker.db import bulk

# Gives what some entries say about a field. The flag is set for the running import's own entries.
Saying = Callable[[list[SourcedEntry], bool], Any]


def steps_of(supply: Supply) -> dict[str, Step]:
    return {
        field: Step(step["said"], step["before"], step.get("after", step["said"]), supply.replaces_labels)
        for field, step in supply.steps.items()
    }


def stored_step(step: Step) -> dict[str, Any]:
    """Most fields end up as what was said, and then `after` is left out."""
    stored = {"said": step.said, "before": step.before}
    return stored if step.after == step.said else stored | {"after": step.after}


class Recorder:
    """Gathers the supplies of one transaction. An entry that waited belongs to the batch that brought it."""

    def __init__(self, batch: Batch, waiting_ids: Iterable[int], *, replaces_labels: bool) -> None:
        self._batch_id = batch.pk
        self._replaces_labels = replaces_labels
        self._waited_for = _batches_of_waiting(batch, list(waiting_ids))
        self._steps: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
        self._rows: list[tuple] = []

    def by_batch(self, entries: list[SourcedEntry]) -> dict[int, list[SourcedEntry]]:
        """Group an image's entries by batch, oldest first. The running batch is always there, and last."""
        if not self._waited_for:
            return {self._batch_id: entries}
        groups = defaultdict(list)
        for listing, entry in entries:
            for batch_id in self._waited_for.get(entry.stored_id or 0) or [self._batch_id]:
                groups[batch_id].append((listing, entry))
        own = groups.pop(self._batch_id, [])
        return dict(sorted(groups.items())) | {self._batch_id: own}

    def first_to_say(self, entries: list[SourcedEntry]) -> dict[str, int]:
        """Map the text of each caption that waited to the first batch that has it."""
        batch_ids: dict[str, int] = {}
        for batch_id, own in self.by_batch(entries).items():
            if batch_id != self._batch_id:
                texts = (caption.text for _, entry in own for caption in entry.captions)
                batch_ids = dict.fromkeys(texts, batch_id) | batch_ids
        return batch_ids

    def note(
        self, name: str, entries: list[SourcedEntry], field: str, before: Any, after: Any, say: Saying
    ) -> None:
        """Record how a field of the image `name` changed, as a step for each batch that speaks of it."""
        speakers = [
            (batch_id, said)
            for batch_id, own in self.by_batch(entries).items()
            if (said := say(own, batch_id == self._batch_id))
        ]
        for batch_id, said in speakers:
            step = Step(said, before, after)
            if batch_id != speakers[-1][0]:
                step = step._replace(after=apply(field, before, step, Counter()))
            self._steps[name, batch_id][field] = stored_step(step)
            before = step.after

    def finish_image(
        self, image_id: int, name: str, entries: list[SourcedEntry], *, has_file: bool, is_new: bool
    ) -> None:
        groups = self.by_batch(entries)
        # The batch that makes an image alone owns all its captions, and they go when the image does.
        needs_entries = len(groups) > 1 or not is_new
        for batch_id, own in groups.items():
            is_running = batch_id == self._batch_id
            contents = [
                (listing.file, entry_content(listing, entry)) for listing, entry in own if needs_entries
            ]
            steps = self._steps.get((name, batch_id), {})
            flags = has_file and is_running, self._replaces_labels and is_running
            self._rows.append((batch_id, image_id, *flags, json.dumps(contents), json.dumps(steps)))

    def save(self) -> None:
        columns = ["batch_id", "image_id", "has_file", "replaces_labels", "entries", "steps"]
        bulk.insert_rows(Supply, columns, self._rows)


def _batches_of_waiting(running: Batch, waiting_ids: list[int]) -> dict[int, list[int]]:
    """Map the id of each waiting entry to the batches that brought it and still stand."""
    rows = list(
        WaitingEntry.objects.filter(pk__in=waiting_ids).values_list("id", "file", "job_id", "later_jobs")
    )
    if not rows:
        return {}
    batches = {batch.job_id: batch for batch in running.dataset.batches.all()}
    found = {}
    for pk, file, job_id, later_jobs in rows:
        if job_id not in batches:  # Earlier releases made no batch for an import that only waited.
            batches[job_id] = running.dataset.batches.create(job_id=job_id, name=file)
        own = [batches[job] for job in (job_id, *later_jobs)]
        found[pk] = [batch.pk for batch in own if not batch.undone_at]
    return found
