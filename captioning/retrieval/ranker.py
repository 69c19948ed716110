"""The ranker that chooses among an image's candidate captions: truth first, and then the team's style.

Style is linear in a few features. Its weights start by trusting the vision-language model, and move away
from that as far as a dataset's held-out captions give reason to.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from captioning.metrics import ReferenceIndex
from captioning.ml.encoders.vectors import l2_normalize
from captioning.ml.sentences import count_details
from captioning.retrieval.candidates import Pool, Source

# Each feature's weight before any fitting, and its usual deviation.
STYLE_PRIOR = {
    "neighbours agree, borrowed": (0.3, 0.5),
    # Apart, since a borrowed caption is among those captions itself.
    "neighbours agree, generated": (0.5, 0.5),
    "samples agree": (0.1, 0.5),
    "pretrained fit": (5.0, 0.03),
    "fitted fit": (0.5, 0.2),
    "closeness, borrowed": (0.0, 0.3),  # the cosine of the image's nearest neighbour
    "from vlm": (0.2, 0.5),
    "from tuned": (0.3, 0.5),
    "from trained": (0.0, 0.5),
    "from labels": (2.0, 0.5),
}
PRIOR_WEIGHTS, SPREADS = np.array(list(STYLE_PRIOR.values())).T
PRIOR_STRENGTH = 15.0  # as that many candidates

# Style is in units of CIDEr. These say what truth and detail are worth beside it.
TRUTH_WEIGHT = 2.5  # for a confidence of 1
DETAIL_WEIGHT = 0.02  # for each up to ENOUGH_DETAILS, since vagueness is the cheap way to be true
ENOUGH_DETAILS = 6
LONE_DETAIL_COST = 0.4  # for a sentence such as "A beach scene is shown"
# A likeness to what is already said, above this cosine, has this cost.
REPEAT_COSINE = 0.6
REPEAT_COST = 3.0


@dataclass(frozen=True)
class Ranker:
    weights: np.ndarray = field(default_factory=PRIOR_WEIGHTS.copy)
    generated_share: float = 0.7  # of images whose best candidate is not a borrowed one
    min_closeness: float = -1.0  # an image further than this from its neighbours is unlike the fitted ones

    @classmethod
    def fit(cls, pools: Sequence[Pool], captions: Sequence[list[str]], index: ReferenceIndex) -> "Ranker":
        """Fit on the pools of images that no source has learned from, and on people's captions of them."""
        captions = [own for pool, own in zip(pools, captions, strict=True) if pool.offers]
        pools = [pool for pool in pools if pool.offers]
        if not pools:
            return cls()

        # Ridge regression toward the prior. Only differences within an image decide its order.
        features = [style_features(pool) for pool in pools]
        ciders = [_ciders(pool.texts, own, index) for pool, own in zip(pools, captions, strict=True)]
        inputs = np.concatenate([rows - rows.mean(axis=0) for rows in features])
        targets = np.concatenate([values - values.mean() for values in ciders])
        penalty = np.diag(PRIOR_STRENGTH * SPREADS**2)
        weights = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ targets + penalty @ PRIOR_WEIGHTS)

        winners = [pool.offers[(rows @ weights).argmax()] for pool, rows in zip(pools, features, strict=True)]
        generated = sum(winner.source != Source.NEIGHBOURS for winner in winners)
        generated_share = (generated + 5 * cls.generated_share) / (len(pools) + 5)
        low, middle = np.percentile([pool.neighbours.closeness for pool in pools], [3, 50])
        return cls(weights, generated_share, float(low - (middle - low) / 4))

    def is_unfamiliar(self, pool: Pool) -> bool:
        """Say whether an image is less like its neighbours than nearly all that the ranker was fitted on."""
        return pool.neighbours.closeness < self.min_closeness

    def choose(
        self,
        pool: Pool,
        confidences: np.ndarray,
        has_passed: np.ndarray,
        count: int,
        said: Sequence[np.ndarray] = (),
    ) -> list[int]:
        """Return the places of the best candidates, with all that have passed before any that has not.

        Each avoids repeating the earlier ones, and the captions whose sentence vectors are in `said`.
        """
        details = np.array([min(count_details(text), ENOUGH_DETAILS) for text in pool.texts])
        scores = style_features(pool) @ self.weights + TRUTH_WEIGHT * confidences + DETAIL_WEIGHT * details
        scores[details < 2] -= LONE_DETAIL_COST
        avoided = list(said)
        remaining = list(range(len(scores)))
        chosen: list[int] = []
        while remaining and len(chosen) < count:
            worth = scores - _repeat_costs(pool.vectors, avoided)
            eligible = [place for place in remaining if has_passed[place]] or remaining
            best = eligible[worth[eligible].argmax()]
            chosen.append(best)
            remaining.remove(best)
            avoided.append(pool.vectors[best])
        return chosen


def style_features(pool: Pool) -> np.ndarray:
    """Return (candidate, feature), in the order of STYLE_PRIOR."""
    is_borrowed = pool.is_from(Source.NEIGHBOURS)
    columns = {
        "neighbours agree, borrowed": np.where(is_borrowed, pool.neighbours_agree, 0),
        "neighbours agree, generated": np.where(is_borrowed, 0, pool.neighbours_agree),
        "samples agree": pool.samples_agree,
        "pretrained fit": np.zeros(len(is_borrowed)) if pool.pretrained_fit is None else pool.pretrained_fit,
        "fitted fit": pool.fitted_fit,
        "closeness, borrowed": np.where(is_borrowed, pool.neighbours.closeness, 0),
        "from vlm": pool.is_from(Source.VLM),
        "from tuned": pool.is_from(Source.TUNED),
        "from trained": pool.is_from(Source.TRAINED),
        "from labels": pool.is_from(Source.LABELS),
    }
    return np.column_stack([columns[name] for name in STYLE_PRIOR])


def _ciders(texts: list[str], references: list[str], index: ReferenceIndex) -> np.ndarray:
    return index.cider_matrix([*texts, *references])[: len(texts), len(texts) :].mean(axis=1)


def _repeat_costs(vectors: np.ndarray, avoided: list[np.ndarray]) -> np.ndarray:
    if not avoided:
        return np.zeros(len(vectors))
    likeness = (vectors @ l2_normalize(np.array(avoided)).T).max(axis=1)
    return REPEAT_COST * np.maximum(likeness - REPEAT_COSINE, 0)
