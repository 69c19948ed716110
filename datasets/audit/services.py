"""Stores the audit's findings, so that a reviewer's decisions survive the next audit."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet

from datasets.core.selectors import existing_image_ids
from datasets.models import Dataset, Finding, Split
from datasets.models.dataset import LEARNING_SPLITS
from worker.db.bulk import insert_rows, update_rows
from worker.db.id_lists import id_list

Kind = Finding.Kind
State = Finding.State
Member = Finding.images.through
COPIES = (Kind.DUPLICATE, Kind.NEAR_DUPLICATE)


class CaptionRow(NamedTuple):
    id: int
    image_id: int
    text: str


class FindingDraft(NamedTuple):
    kind: str
    image_ids: Sequence[int]
    score: float
    message: str
    captions: Sequence[CaptionRow] = ()
    details: dict[str, Any] | None = None

    @property
    def evidence(self) -> dict[str, Any]:
        return {
            "captions": [[caption.id, digest(caption.text)] for caption in self.captions],
            **(self.details or {}),
        }

    @property
    def key(self) -> str:
        """Return a hash of the word, or of the images and captions, which is the same in every audit."""
        subject = self.evidence.get("word") or [sorted(self.image_ids), sorted(self.evidence["captions"])]
        return hashlib.sha256(json.dumps([self.kind, subject]).encode()).hexdigest()


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def dismissed_keys(dataset: Dataset) -> set[str]:
    return set(dataset.findings.filter(state=State.DISMISSED).values_list("key", flat=True))


@transaction.atomic
def record_findings(*, dataset: Dataset, kind: str, found: Iterable[FindingDraft]) -> None:
    """Replace the open findings of one kind. What is found again keeps its row, and stays dismissed."""
    stored = dataset.findings.filter(kind=kind)
    known = {key: (pk, state) for key, pk, state in stored.values_list("key", "id", "state")}
    current = {draft.key: draft for draft in found}
    gone = [pk for key, (pk, state) in known.items() if key not in current and state == State.OPEN]
    stored.filter(id__in=id_list(gone)).delete()
    current = {key: draft for key, draft in current.items() if known.get(key, (0, ""))[1] != State.DISMISSED}
    columns = ["score", "message", "evidence", "state"]
    values = {
        key: (float(draft.score), draft.message, json.dumps(draft.evidence), State.OPEN.value)
        for key, draft in current.items()
    }
    update_rows(Finding, columns, [(*row, known[key][0]) for key, row in values.items() if key in known])
    new = [(*row, dataset.pk, str(kind), key) for key, row in values.items() if key not in known]
    insert_rows(Finding, [*columns, "dataset_id", "kind", "key"], new)

    ids = dict(stored.values_list("key", "id"))
    Member.objects.filter(finding__in=id_list(ids[key] for key in current)).delete()
    existing = existing_image_ids({pk for finding in current.values() for pk in finding.image_ids})
    members = [
        (ids[key], pk) for key, draft in current.items() for pk in existing.intersection(draft.image_ids)
    ]
    insert_rows(Member, ["finding_id", "image_id"], members)


def worklist(dataset: Dataset, kind: str, state: str = State.OPEN) -> QuerySet[Finding]:
    return dataset.findings.filter(kind=kind, state=state).order_by("-score", "id")


def is_leak(splits: Iterable[str]) -> bool:
    """Return whether copies in these splits leak. Models learn from train and unassigned alike."""
    return len({Split.TRAIN.value if split in LEARNING_SPLITS else split for split in splits}) > 1


def near_duplicate_groups(dataset: Dataset) -> list[list[int]]:
    """Return the image ids of each group of near-duplicates that nobody has dismissed."""
    findings = dataset.findings.filter(kind=Kind.NEAR_DUPLICATE).exclude(state=State.DISMISSED)
    groups = defaultdict(list)
    members = Member.objects.filter(finding__in=findings).order_by("finding_id", "image_id")
    for finding_id, image_id in members.values_list("finding_id", "image_id"):
        groups[finding_id].append(image_id)
    return list(groups.values())
