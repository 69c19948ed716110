"""The charts on a model's page."""

from typing import Any

from captioning.models import TrainedModel

_STAGES = {"capsules": ("Capsules", "Margin loss"), "cnn": ("Fine-tuned CNN", "Cross-entropy")}


def model_charts(model: TrainedModel) -> dict[str, Any]:
    losses = model.history.get("losses", [])
    epochs = model.history.get("epochs", [])
    loss = {"Training": losses, "Validation": [(epoch["epoch"], epoch["loss"]) for epoch in epochs]}
    cider = {"CIDEr": [(epoch["epoch"], epoch["CIDEr"]) for epoch in epochs]}
    points = model.report.get("points", {})
    return {
        "loss": _chart("line", "Loss", "Epoch", "Cross-entropy a token", loss),
        "cider": _chart("line", "Validation CIDEr", "Epoch", "CIDEr", cider),
        "space": _chart(
            "scatter",
            "The joint space",
            "First principal component",
            "Second principal component",
            {name: points.get(name, []) for name in ("Images", "Augmented", "Captions")},
            height=340,
        ),
    }


def stage_summaries(model: TrainedModel) -> list[dict[str, Any]]:
    """The classifiers that were trained before the decoder."""
    summaries = []
    for stage, (title, loss_name) in _STAGES.items():
        if history := model.report.get("stages", {}).get(stage):
            epochs = history["epochs"]
            loss = {"Training": history["losses"], "Validation": [(e["epoch"], e["loss"]) for e in epochs]}
            accuracy = {"Accuracy": [(epoch["epoch"], epoch["accuracy"]) for epoch in epochs]}
            summaries.append(
                {
                    "title": title,
                    "best": epochs[history["best_epoch"] - 1] if epochs else None,
                    "loss": _chart("line", f"{title}: loss", "Epoch", loss_name, loss),
                    "accuracy": _chart("line", f"{title}: accuracy", "Epoch", "Accuracy", accuracy),
                }
            )
    return summaries


def _chart(
    kind: str, title: str, x: str, y: str, points: dict[str, list], **more: Any
) -> dict[str, Any] | None:
    series = [
        {"name": name, "points": [{"x": point[0], "y": point[-1]} for point in line]}
        for name, line in points.items()
        if line
    ]
    return {"type": kind, "title": title, "x": x, "y": y, "series": series, **more} if series else None
