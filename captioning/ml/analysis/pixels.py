"""Pixel measures that need no model: the similarity of two images, and the quality of one."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

SIDE = 256
KEYPOINTS = 400
MIN_MATCHES = 8
MIN_OVERLAP = 0.6  # of each picture; a tenth cropped from every side leaves 0.64
COMPARED_SIZE = (64, 64)


class View:
    """A small grey picture, with its keypoints."""

    def __init__(self, grey: np.ndarray) -> None:
        self.grey = grey
        self.size = grey.shape[1], grey.shape[0]

    @classmethod
    def of(cls, picture: Image.Image) -> "View":
        scale = SIDE / max(picture.size)
        width, height = (max(32, round(side * scale)) for side in picture.size)
        return cls(np.asarray(picture.convert("L").resize((width, height), Image.Resampling.LANCZOS)))

    @cached_property
    def mirrored(self) -> "View":
        return View(np.ascontiguousarray(self.grey[:, ::-1]))

    @cached_property
    def keypoints(self) -> tuple[np.ndarray, Any]:
        detector = cv2.ORB.create(KEYPOINTS, nlevels=4, edgeThreshold=16, fastThreshold=5)
        points, descriptors = detector.detectAndCompute(self.grey, None)
        return np.array([point.pt for point in points], np.float32), descriptors


def pixel_similarity(first: View, second: View) -> float:
    """The correlation of their detail, from 0 to 1, with one laid over the other as well as it will go."""
    best = 0.0
    for view in (first, first.mirrored):
        for placement in _placements(view, second):
            best = max(best, _correlation(view, second, placement))
            if best > 0.95:
                return best
    return best


def _placements(first: View, second: View) -> Iterator[np.ndarray]:
    # Corner to corner comes first: it needs no keypoints, of which water and sand have few.
    yield np.array([[second.size[0] / first.size[0], 0, 0], [0, second.size[1] / first.size[1], 0]])
    points, descriptors = first.keypoints
    other_points, other_descriptors = second.keypoints
    if min(len(points), len(other_points)) < MIN_MATCHES:
        return
    nearest = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(descriptors, other_descriptors, k=2)
    clear = [best for best, runner_up in nearest if best.distance < 0.85 * runner_up.distance]
    if len(clear) < MIN_MATCHES:
        return
    here = points[[match.queryIdx for match in clear]]
    there = other_points[[match.trainIdx for match in clear]]
    placement, agreeing = cv2.estimateAffinePartial2D(here, there, maxIters=300)
    if placement is not None and agreeing.sum() >= MIN_MATCHES:
        yield placement


def _correlation(first: View, second: View, placement: np.ndarray) -> float:
    covered = cv2.warpAffine(np.ones_like(first.grey), placement, second.size)
    placed_area = first.grey.size * abs(np.linalg.det(placement[:, :2]))
    if covered.sum() < MIN_OVERLAP * max(second.grey.size, placed_area):
        return 0.0
    placed = cv2.warpAffine(first.grey, placement, second.size, borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.erode(cv2.resize(covered, COMPARED_SIZE), np.ones((3, 3), np.uint8)) > 0
    one = _detail(placed)[inside]
    other = _detail(second.grey)[inside]
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1))


def _detail(grey: np.ndarray) -> np.ndarray:
    """Without the broad light and shade, which unrelated pictures share."""
    small = cv2.resize(grey.astype(np.float32), COMPARED_SIZE, interpolation=cv2.INTER_AREA)
    # Capping keeps one strong edge, such as a horizon, from deciding alone.
    return np.clip(small - cv2.GaussianBlur(small, (0, 0), 2), -8, 8)


def signature(view: View) -> np.ndarray:
    """A unit vector that resizing, recompressing and mirroring leave nearly as it is."""
    small = cv2.resize(view.grey.astype(np.float32), (16, 16), interpolation=cv2.INTER_AREA)
    small = small - cv2.GaussianBlur(small, (0, 0), 2)
    folded = (small + small[:, ::-1])[:, :8].ravel()
    return folded / (np.linalg.norm(folded) + 1e-3)


class ImageQuality(NamedTuple):
    brightness: float  # of the brightest twentieth, from 0 to 255
    contrast: float  # the standard deviation, in grey levels
    sharpness: float  # the strongest edges' steepness over what is left of it after blurring: 1 is no detail


def measure_quality(view: View) -> ImageQuality:
    grey = view.grey.astype(np.float32)

    def steepness(values: np.ndarray) -> float:
        slopes = np.hypot(cv2.Sobel(values, cv2.CV_32F, 1, 0), cv2.Sobel(values, cv2.CV_32F, 0, 1))
        return float(np.percentile(slopes, 99.9)) + 1  # a lone horizon or aircraft covers under 1%

    sharpness = steepness(grey) / steepness(cv2.GaussianBlur(grey, (0, 0), 1.5))
    return ImageQuality(float(np.percentile(view.grey, 95)), float(grey.std()), sharpness)
