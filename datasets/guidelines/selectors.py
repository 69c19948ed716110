"""A dataset's guidelines, and what in them is new to a person."""

import hashlib
import json
from dataclasses import dataclass
from itertools import groupby

from django.db.models import QuerySet
from rapidfuzz.distance import Indel

from datasets.core.permissions import withheld_images
from datasets.core.services import guideline_lines
from datasets.models import Dataset, GuidelineExample, GuidelineReading, User
from worker.db.prepared import Prepared


@dataclass(frozen=True)
class Guidelines:
    text: str
    examples: list[GuidelineExample]
    reading: GuidelineReading | None  # the person's last

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.examples)

    @property
    def version(self) -> str:
        content = json.dumps([self.text, [example.pk for example in self.examples]])
        return hashlib.sha256(content.encode()).hexdigest()

    @property
    def new_examples(self) -> list[GuidelineExample]:
        return [
            example
            for example in self.examples
            if self.reading and example.pk not in self.reading.example_ids
        ]

    @property
    def changes(self) -> list[tuple[str, str]]:
        """Return the old and the new text of each passage that changed since the person's last reading."""
        if self.reading is None:
            return []
        before = guideline_lines(self.reading.text)
        after = guideline_lines(self.text)
        passages = []
        # difflib takes cubic time on lines that repeat.
        for is_equal, group in groupby(Indel.opcodes(before, after), key=lambda step: step.tag == "equal"):
            steps = list(group)
            if not is_equal:
                old = before[steps[0].src_start : steps[-1].src_end]
                new = after[steps[0].dest_start : steps[-1].dest_end]
                passages.append((" ".join(old), " ".join(new)))
        return passages

    @property
    def is_unread(self) -> bool:
        return not self.is_empty and bool(self.reading is None or self.changes or self.new_examples)


def guidelines_for(dataset: Dataset, user: User) -> Guidelines:
    """Return the guidelines, without the examples whose image has since become blind, excluded or flagged."""
    examples = dataset.examples.filter(image__excluded=False).exclude(
        image__in=withheld_images(user, dataset)
    )
    if not user.is_admin:
        examples = examples.exclude(image__split__in=dataset.blind_splits)
    reading = dataset.readings.filter(user=user).first()
    return Guidelines(dataset.guidelines, list(examples.select_related("image").order_by("id")), reading)


def version_read_by(dataset: Dataset, user: User) -> int | None:
    """Return the number of the guidelines that a person writes under: the last that they have read.

    Someone who has never marked any as read, as a script has not, is taken to follow the present ones.
    """
    reading = _reading.first(dataset=dataset.pk, user=user.pk) if dataset.guidelines.strip() else None
    return reading.version if reading else dataset.guidelines_version


@Prepared
def _reading(dataset: int, user: int) -> QuerySet[GuidelineReading]:
    return GuidelineReading.objects.filter(dataset=dataset, user=user).only("version")
