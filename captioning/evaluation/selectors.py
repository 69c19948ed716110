"""Lines up two evaluations image by image, for a paired test."""

import numpy as np

from captioning.metrics import Scores, score_captions
from captioning.models import Evaluation, ScoredImage
from moco_common.errors import MocoError


def _scores_of(rows: list[ScoredImage]) -> Scores:
    statistics = {name: np.array([row.statistics[name] for row in rows]) for name in rows[0].statistics}
    # Evaluations from release 0.1.0 lack the columns of SPICE's parts.
    return Scores({name: values[:, :2] if name == "SPICE" else values for name, values in statistics.items()})


def paired_scores(
    first: Evaluation, second: Evaluation
) -> tuple[list[tuple[ScoredImage, ScoredImage]], Scores, Scores]:
    """Return the rows of the images that both have scored, and each one's scores on those images."""
    if first.references_hash != second.references_hash:
        raise MocoError("These two were scored against different references. Evaluate the older one again.")
    theirs = {row.image_id: row for row in second.images.all()}
    ours = first.images.select_related("image").order_by("id")
    pairs = [(row, theirs[row.image_id]) for row in ours if row.image_id in theirs]
    if not pairs:
        raise MocoError("These two have no scored image in common.")
    one, other = (_scores_of(list(rows)) for rows in zip(*pairs, strict=True))
    if any(evaluation.result["images"] != len(pairs) for evaluation in (first, second)):
        one = _with_own_word_weights(one, [pair[0] for pair in pairs])
        other = _with_own_word_weights(other, [pair[1] for pair in pairs])
    return pairs, one, other


def _with_own_word_weights(scores: Scores, rows: list[ScoredImage]) -> Scores:
    """Score CIDEr again, also on the rows. What is stored weighs words by all the images that it covered."""
    cider = score_captions([row.caption for row in rows], [row.references for row in rows], ["CIDEr"])
    for row, score in zip(rows, cider.per_image["CIDEr"], strict=True):
        row.score = score
    return Scores(scores.statistics | cider.statistics)
