"""What a vision-language model is told about an image, whether it runs here or behind the endpoint."""

from collections import Counter

from captioning.ml.methods.vlm.config import Brief
from datasets.labels.wording import ClassName, Wording
from datasets.models.dataset import LEARNING_SPLITS
from datasets.snapshots.services import FrozenImage
from moco_common.english import number_word

MAX_LABELS = 5
MAX_SUBJECTS = 2
MAX_COUNTED = 6


def brief_for(image: FrozenImage, prompt: str, wording: Wording, is_paragraph: bool = False) -> Brief:
    """Tell the model the image's labels. Those of `val` and `test` would flatter the scores there."""
    labels = image.labels if image.split in LEARNING_SPLITS else []
    classes = Counter(wording.name_of(label.name) for label in labels).most_common(MAX_LABELS)
    subjects = [_counted(name, count, wording) for name, count in classes[:MAX_SUBJECTS]]
    return Brief(prompt, [name.name for name, _ in classes], " and ".join(subjects), is_paragraph)


def _counted(name: ClassName, count: int, wording: Wording) -> str:
    if count == 1:
        return f"{name.article} {name.name}".strip()
    amount = number_word(count) if count <= MAX_COUNTED else "many"
    return f"{amount} {name.plural} aircraft" if wording.is_aircraft else f"{amount} {name.plural}"
