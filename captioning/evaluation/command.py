"""The base class of `moco evaluate` and `moco score`."""

from dataclasses import replace
from typing import Any

from captioning.evaluation.columns import metrics_in
from captioning.evaluation.options import EvaluationOptions
from captioning.metrics import metric_names
from datasets.core.options import read_options
from moco_common.errors import MocoError
from worker.commands import MocoCommand


class ScoringCommand(MocoCommand):
    def evaluation_options(self, flags: dict[str, Any]) -> EvaluationOptions:
        options = read_options(EvaluationOptions, flags)
        try:
            return replace(options, metrics=tuple(metric_names(options.metrics)))
        except MocoError as error:
            self.wrong_usage(str(error))

    def describe(self, result: dict[str, Any]) -> str:
        lines = [f"{result['images']:,} images; 95% intervals in brackets"]
        for name in metrics_in([result["scores"]]):  # PostgreSQL reorders a JSON object's keys
            score = result["scores"][name]
            low, high = result["intervals"][name]
            lines.append(f"{name:<8} {score:.6f}  [{low:.3f}, {high:.3f}]")
        lines += [f"{name:<8} unavailable. {reason}" for name, reason in result["unavailable"].items()]
        if parts := result.get("spice_parts"):
            lines.append(
                "SPICE by kind: " + ", ".join(f"{name} {score:.3f}" for name, score in parts.items())
            )
        if fit := result.get("image_fit"):
            flattered = ", which also ranked these captions" if fit["ranked_by_it"] else ""
            lines.append(f"Image fit: {fit['score']:.3f}, by {fit['model']}{flattered}")
        if result.get("class_accuracy") is not None:
            lines.append(f"Class accuracy: {result['class_accuracy']:.1%}")
        lines += [f"Warning: {warning}" for warning in result["warnings"]]
        if without := result.get("scores_without_learned"):
            lines.append(f"Without the images that it learned from, CIDEr is {without['CIDEr']:.6f}.")
        return "\n".join(lines)
