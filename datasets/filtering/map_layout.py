"""The dataset's map: a point for each image, and the images inside a lasso."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from datasets.models import Dataset, Layout

SIDE = 1000  # both coordinates lie between 0 and this
POINT = np.dtype([("id", "<i8"), ("x", "<u2"), ("y", "<u2")])


def as_points(image_ids: list[int], places: np.ndarray) -> np.ndarray:
    """Scale the images' places (image, 2) to fill the map."""
    places = places - places.min(axis=0)
    points = np.zeros(len(image_ids), POINT)
    points["id"] = image_ids
    points["x"], points["y"] = (places / np.maximum(places.max(axis=0), 1e-9) * (SIDE - 20) + 10).round().T
    return points


def save_layout(*, dataset: Dataset, points: np.ndarray, clusters: Sequence[dict[str, Any]] = ()) -> None:
    values = {"points": points.tobytes(), "clusters": list(clusters)}
    Layout.objects.update_or_create(dataset=dataset, defaults=values)


def load_clusters(dataset: Dataset) -> list[dict[str, Any]]:
    return Layout.objects.filter(dataset=dataset).values_list("clusters", flat=True).first() or []


def load_points(dataset: Dataset) -> np.ndarray:
    stored = Layout.objects.filter(dataset=dataset).values_list("points", flat=True).first()
    return np.frombuffer(stored or b"", POINT)


def inside(points: np.ndarray, corners: list[tuple[int, int]]) -> np.ndarray:
    """Return the ids of the points inside the polygon `corners`, by the even-odd rule."""
    x = points["x"].astype(float)
    y = points["y"].astype(float)
    odd = np.zeros(len(points), bool)
    for (x1, y1), (x2, y2) in zip(corners, [*corners[1:], corners[0]], strict=True):
        if y1 != y2:
            odd ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
    return points["id"][odd]
