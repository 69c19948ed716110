"""Caption metrics equal to pycocoevalcap's, in plain Python and NumPy. See docs/metrics.md."""

from captioning.metrics.diversity import diversity, share_copied
from captioning.metrics.index import ReferenceIndex
from captioning.metrics.java import JavaOptions
from captioning.metrics.results import Alignment, align_results, read_references, read_results
from captioning.metrics.scoring import (
    CORE_METRICS,
    METRICS,
    SCORER_VERSION,
    CaptionSet,
    Scores,
    leave_one_out,
    mean_scores,
    metric_names,
    score_captions,
    score_together,
    unavailable_metrics,
)
from captioning.metrics.spice import fetch_spice_jars
from captioning.metrics.tokenizer import tokenize
from captioning.metrics.uncertainty import Difference, bootstrap_intervals, paired_test

__all__ = [
    "CORE_METRICS",
    "METRICS",
    "SCORER_VERSION",
    "Alignment",
    "CaptionSet",
    "Difference",
    "JavaOptions",
    "ReferenceIndex",
    "Scores",
    "align_results",
    "bootstrap_intervals",
    "diversity",
    "fetch_spice_jars",
    "leave_one_out",
    "mean_scores",
    "metric_names",
    "paired_test",
    "read_references",
    "read_results",
    "score_captions",
    "score_together",
    "share_copied",
    "tokenize",
    "unavailable_metrics",
]
