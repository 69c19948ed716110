"""Whether a caption names the right classes. N-gram scores mostly reward a shared template."""

import re
from collections.abc import Iterable, Sequence

from datasets.labels.wording import Wording
from datasets.models import Origin
from datasets.snapshots.services import FrozenImage

LONGEST_NAME = 8  # words


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


class ClassReader:
    def __init__(self, wording: Wording, class_names: Iterable[str]) -> None:
        self.wording = wording
        # Joined, so that "F-16", "f 16" and "F16" are one spelling.
        self.classes = {
            "".join(_words(spelling)): name.name
            for each in class_names
            if (name := wording.name_of(each))
            for spelling in (each, name.name, name.plural)
        }

    def labelled(self, image: FrozenImage) -> set[str]:
        return {self.wording.name_of(label.name).name for label in image.labels}

    def named(self, caption: str) -> set[str]:
        """The longest name wins, so that "hot dog" names no dog."""
        words, found, place = _words(caption), set(), 0
        while place < len(words):
            ends = range(min(len(words), place + LONGEST_NAME), place, -1)
            end = next((end for end in ends if "".join(words[place:end]) in self.classes), None)
            if end:
                found.add(self.classes["".join(words[place:end])])
            place = end or place + 1
        return found

    def fits(self, images: Sequence[FrozenImage]) -> bool:
        """Whether most references are template captions, or read as if they were."""
        captions = [(image, caption) for image in images for caption in image.captions]
        templated = sum(
            caption.origin == Origin.TEMPLATE
            or (
                bool(image.labels)
                and caption.text == self.wording.caption(each.name for each in image.labels)
            )
            for image, caption in captions
        )
        return templated > len(captions) / 2

    def is_right(self, image: FrozenImage, caption: str) -> bool:
        """It names every class of the image, and no other."""
        return self.named(caption) == self.labelled(image)
