"""The audit's checks on classes. They use the images that have one class, and judge the whole picture."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from captioning.ml.analysis.classes import NEIGHBOURS, class_votes
from datasets.audit.services import FindingDraft, Kind

MIN_SHARE = 0.5  # of the votes, for a class to be proposed
MAX_OWN_SHARE = 0.15  # for a label to look wrong
MIN_CLASS_SIZE = 4  # a smaller class would always be outvoted


def label_findings(
    image_ids: Sequence[int], features: np.ndarray, names: Mapping[int, list[str]], groups: Sequence[int]
) -> Iterator[FindingDraft]:
    """Yield a class for each unlabelled image, and for each whose label its neighbours contradict."""
    classes = [own[0] if len(set(own := names.get(pk, []))) == 1 else None for pk in image_ids]
    sizes = Counter(filter(None, classes))
    if len(sizes) < 2 or sizes.total() < NEIGHBOURS:
        return
    for pk, own_class, votes in zip(image_ids, classes, class_votes(features, classes, groups), strict=True):
        for name, share in votes.most_common(1):
            if share < MIN_SHARE:
                continue
            evidence = f"{share:.0%} of the votes of similar images go to “{name}”."
            details = {"class": name, "old_class": own_class}
            if pk not in names:
                yield FindingDraft(
                    Kind.MISSING_LABEL, [pk], share, f"It has no class. {evidence}", (), details
                )
            elif own_class and sizes[own_class] >= MIN_CLASS_SIZE and votes[own_class] < MAX_OWN_SHARE:
                message = f"It is labelled “{own_class}”. {evidence}"
                yield FindingDraft(Kind.WRONG_LABEL, [pk], share - votes[own_class], message, (), details)
