"""The ranker that chooses among an image's candidate captions, and says how sure it is.

Both of its models are linear in the same features. They start from weights that trust the vision-language
model, and move away from them as far as a dataset's held-out captions give reason to.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from captioning.metrics import ReferenceIndex
from captioning.ml.encoders.vectors import TextEncoding, l2_normalize
from captioning.ml.retrieval.candidates import Pool, Source

# In the order of `candidates.FEATURES`.
SCORE_PRIOR = np.array([0.3, 0.5, 0.3, 5.0, 0.5, 0.0, 0.2, 0.0, 2.0])
CONFIDENCE_PRIOR = np.array([0.5, 0.5, 0.5, 30.0, 2.0, 2.0, 1.0, 0.5, 6.0])
CONFIDENCE_BIAS = -2.0
TYPICAL_PRETRAINED_FIT = 0.12  # stands in for that feature without an image-text model
SPREADS = np.array([0.5, 0.5, 0.5, 0.03, 0.2, 0.3, 0.5, 0.5, 0.5])  # the features' usual deviations
PRIOR_WEIGHT = 15.0  # as that many candidates

# Confidence is the chance that a caption's mean cosine with people's captions of the image reaches this.
AGREEING_COSINE = 0.45
MIN_PREFILL_CONFIDENCE = 0.35
REPEAT_COSINE, REPEAT_COST = 0.6, 3.0  # a likeness to what is already said above the first costs the second


@dataclass(frozen=True)
class Ranker:
    score_weights: np.ndarray = field(default_factory=SCORE_PRIOR.copy)
    confidence_weights: np.ndarray = field(
        default_factory=lambda: np.append(CONFIDENCE_PRIOR, CONFIDENCE_BIAS)
    )
    generated_share: float = 0.7  # of images whose best candidate is not a borrowed one
    min_closeness: float = -1.0  # an image further than this from its neighbours is unlike the fitted ones

    @classmethod
    def fit(
        cls, pools: Sequence[Pool], captions: Sequence[list[str]], index: ReferenceIndex, encode: TextEncoding
    ) -> "Ranker":
        """Fit on the pools of images that no source has learned from, and on people's captions of them."""
        pairs = [(pool, own) for pool, own in zip(pools, captions, strict=True) if pool.texts]
        if not pairs:
            return cls()
        ciders = [
            index.cider_matrix([*pool.texts, *own])[: len(pool.texts), len(pool.texts) :].mean(axis=1)
            for pool, own in pairs
        ]
        # Only differences within an image decide its order.
        inputs = np.concatenate([pool.features - pool.features.mean(axis=0) for pool, _ in pairs])
        targets = np.concatenate([each - each.mean() for each in ciders])
        penalty = np.diag(PRIOR_WEIGHT * SPREADS**2)
        scores = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ targets + penalty @ SCORE_PRIOR)
        agrees = np.concatenate(
            [agreement(pool.vectors, encode(own)) >= AGREEING_COSINE for pool, own in pairs]
        )
        confidences = _fit_logistic(np.concatenate([_confidence_inputs(pool) for pool, _ in pairs]), agrees)
        wins = [pool.sources[(pool.features @ scores).argmax()] != Source.NEIGHBOURS for pool, _ in pairs]
        low, middle = np.percentile([pool.neighbours.closeness for pool, _ in pairs], [3, 50])
        generated_share = (sum(wins) + 5 * cls.generated_share) / (len(wins) + 5)
        return cls(scores, confidences, generated_share, float(low - (middle - low) / 4))

    def confidences(self, pool: Pool) -> np.ndarray:
        """Return each candidate's chance of agreeing with what people would write."""
        chances = _sigmoid(_confidence_inputs(pool) @ self.confidence_weights)
        if pool.neighbours.closeness < self.min_closeness:
            # The fit saw no such image, so it says nothing about borrowing for one.
            chances[np.array(pool.sources) == Source.NEIGHBOURS] *= MIN_PREFILL_CONFIDENCE
        return chances

    def choose(self, pool: Pool, count: int, said: Sequence[np.ndarray] = ()) -> list[int]:
        """Return the places of the best candidates. Each avoids repeating the earlier ones and `said`.

        `said` holds the sentence vectors of the captions that the image already has.
        """
        scores, vectors = pool.features @ self.score_weights, list(said)
        chosen: list[int] = []
        while len(chosen) < min(count, len(scores)):
            likeness = (pool.vectors @ l2_normalize(np.array(vectors)).T).max(axis=1) if vectors else 0
            worth = scores - REPEAT_COST * np.maximum(likeness - REPEAT_COSINE, 0)
            worth[chosen] = -np.inf
            chosen.append(int(worth.argmax()))
            vectors.append(pool.vectors[chosen[-1]])
        return chosen


def agreement(vectors: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Return the mean cosine of each of `vectors` with the `references`, all from the sentence encoder."""
    return vectors @ l2_normalize(references).mean(axis=0)


def _confidence_inputs(pool: Pool) -> np.ndarray:
    inputs = np.column_stack([pool.features, np.ones(len(pool.texts))])
    inputs[:, 3] -= TYPICAL_PRETRAINED_FIT * inputs[:, 3].any()
    return inputs


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values / 2)


def _fit_logistic(inputs: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Logistic regression that is pulled toward the prior, which scikit-learn's cannot be."""
    from scipy.optimize import minimize

    prior, spreads = Ranker().confidence_weights, np.append(SPREADS, 0.5)

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ (prior + change / spreads)
        value = (np.logaddexp(0, logits) - outcomes * logits).sum() + PRIOR_WEIGHT / 8 * change @ change
        return value, (_sigmoid(logits) - outcomes) @ inputs / spreads + PRIOR_WEIGHT / 4 * change

    return prior + minimize(loss, np.zeros(len(prior)), jac=True).x / spreads
