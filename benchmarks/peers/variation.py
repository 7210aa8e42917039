"""A variation model in the manner of HALCON's: each pixel's mean and deviation among good images.

HALCON marks a pixel that lies further from the mean than the larger of an absolute threshold and
a multiple of the deviation. The score here is the multiple at which a part would first be marked.
Grey values are scaled to one brightness first, and alignment is optional.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from .contenders import Contender

_FILE = "variation.npz"
_LEAST_DEVIATION = 3.0
"""The absolute threshold, in grey levels for each multiple of the deviation."""
_SKETCH_SIDE_PX = 320
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-5)


class VariationLearner:
    def __init__(self, contender: Contender) -> None:
        self._align = contender.align
        self._arrays: dict[str, np.ndarray] = {}

    def train(self, images: Sequence[np.ndarray]) -> None:
        sketch = _sketch(images[0])
        if self._align:
            # A mean is a better pattern to align to than any one part.
            first = [_sketch(_warp(image, _pose(image, sketch))) for image in images[:20]]
            sketch = np.mean(first, axis=0)
        total, squares = np.zeros(images[0].shape), np.zeros(images[0].shape)
        for image in images:
            level = _level(_warp(image, _pose(image, sketch)) if self._align else image, sketch)
            cv2.accumulate(level, total)
            cv2.accumulateSquare(level, squares)
        mean = total / len(images)
        deviation = np.sqrt(np.maximum(squares / len(images) - mean**2, _LEAST_DEVIATION**2))
        self._arrays = {
            "sketch": sketch,
            "mean": np.rint(mean).astype(np.uint8),
            "weight": np.rint(255 * _LEAST_DEVIATION / deviation).astype(np.uint8),
        }

    def save(self, folder: Path) -> None:
        np.savez(folder / _FILE, allow_pickle=False, **self._arrays)


class VariationModel:
    """For 8-bit images, in integers throughout."""

    def __init__(self, contender: Contender, folder: Path) -> None:
        self._align, self._window = contender.align, (contender.window_px,) * 2
        with np.load(folder / _FILE) as file:
            self._sketch, self._mean, self._weight = file["sketch"], file["mean"], file["weight"]

    def score(self, image: np.ndarray) -> float:
        return float(self._deviations(image)[0].max())

    def explain(self, image: np.ndarray) -> tuple[float, np.ndarray]:
        deviations, pose = self._deviations(image)
        heat = deviations.astype(np.float32) / np.float32(255 * _LEAST_DEVIATION)
        score = float(heat.max())
        return score, heat if pose is None else cv2.warpAffine(heat, pose, heat.shape[::-1])

    def _deviations(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        pose = _pose(image, self._sketch) if self._align else None
        # What the frame does not show counts as the mean.
        level = _level(image, self._sketch)
        level = level if pose is None else _warp(level, pose, self._mean.copy())
        deviations = np.multiply(cv2.absdiff(level, self._mean), self._weight, dtype=np.uint16)
        if deviations.ndim == 3:
            deviations = cv2.transform(deviations, np.full((1, 3), 1 / 3))
        return cv2.blur(deviations, self._window), pose


def _sketch(image: np.ndarray) -> np.ndarray:
    small = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    while max(small.shape) > _SKETCH_SIDE_PX:
        small = cv2.pyrDown(small)
    return small.astype(np.float32)


def _pose(image: np.ndarray, sketch: np.ndarray) -> np.ndarray:
    """The shift and turn from the model's pixels to the image's."""
    small, pose = _sketch(image), np.eye(2, 3, dtype=np.float32)
    try:
        pose = cv2.findTransformECC(sketch, small, pose, cv2.MOTION_EUCLIDEAN, _CRITERIA)[1]
    except cv2.error:  # no likeness to converge on: the image is judged where it lies
        return np.eye(2, 3, dtype=np.float32)
    return pose * np.array([1, 1, round(image.shape[1] / small.shape[1])], np.float32)


def _warp(image: np.ndarray, pose: np.ndarray, onto: np.ndarray | None = None) -> np.ndarray:
    border = cv2.BORDER_REPLICATE if onto is None else cv2.BORDER_TRANSPARENT
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, pose, image.shape[1::-1], onto, flags, border)


def _level(image: np.ndarray, sketch: np.ndarray) -> np.ndarray:
    """The image at the model's mean brightness."""
    sample = np.ascontiguousarray(image[::8, ::8])
    grey = sample if sample.ndim == 2 else cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY)
    return cv2.convertScaleAbs(image, alpha=float(sketch.mean()) / max(float(grey.mean()), 1))
