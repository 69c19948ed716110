"""A dataset's guidelines, and what in them is new to a person."""

import hashlib
import json
from dataclasses import dataclass
from itertools import groupby

from rapidfuzz.distance import Indel

from datasets.core.permissions import withheld_images
from datasets.models import Dataset, GuidelineExample, GuidelineReading, User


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
        content = json.dumps([self.text, [each.pk for each in self.examples]])
        return hashlib.sha256(content.encode()).hexdigest()

    @property
    def new_examples(self) -> list[GuidelineExample]:
        return [each for each in self.examples if self.reading and each.pk not in self.reading.example_ids]

    @property
    def changes(self) -> list[tuple[str, str]]:
        """Return the old and the new text of each passage that changed since the person's last reading."""
        if self.reading is None:
            return []
        before = _lines(self.reading.text)
        after = _lines(self.text)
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


def _lines(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def guidelines_for(dataset: Dataset, user: User) -> Guidelines:
    """Return the guidelines, without the examples whose image has since become blind, excluded or flagged."""
    examples = dataset.examples.filter(image__excluded=False).exclude(
        image__in=withheld_images(user, dataset)
    )
    if not user.is_admin:
        examples = examples.exclude(image__split__in=dataset.blind_splits)
    reading = dataset.readings.filter(user=user).first()
    return Guidelines(dataset.guidelines, list(examples.select_related("image").order_by("id")), reading)
