"""A dataset's guidelines, and what in them is new to a person."""

import hashlib
import json
from dataclasses import dataclass
from difflib import SequenceMatcher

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
        old, new = (
            [line.split() for line in text.splitlines() if line.strip()]
            for text in (self.reading.text, self.text)
        )
        before, after = [" ".join(words) for words in old], [" ".join(words) for words in new]
        return [
            (" ".join(before[start:end]), " ".join(after[new_start:new_end]))
            for change, start, end, new_start, new_end in SequenceMatcher(
                None, before, after, False
            ).get_opcodes()
            if change != "equal"
        ]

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
