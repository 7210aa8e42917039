"""Moving images between pixel grids. A 3×3 matrix takes one grid's (x, y, 1) to another's."""

import math

import cv2
import numpy as np

from .records import Pose

_COARSEST_SIDE = 28


def pyramid(image: np.ndarray) -> list[np.ndarray]:
    """The image and its halvings. Pixel x of level l lies at 2ˡ·x in the image."""
    levels = [image]
    while min(levels[-1].shape[:2]) >= 2 * _COARSEST_SIDE:
        levels.append(cv2.pyrDown(levels[-1]))
    return levels


def to_grey(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def placement(pose: Pose, recipe: tuple[int, ...], image: tuple[int, ...]) -> np.ndarray:
    """The 3×3 matrix that takes a recipe's (x, y, 1) to the image's, given both shapes."""
    cos, sin = math.cos(math.radians(pose.turn_deg)), math.sin(math.radians(pose.turn_deg))
    x, y = (recipe[1] - 1) / 2, (recipe[0] - 1) / 2
    return np.array(
        [
            [cos, -sin, (image[1] - 1) / 2 + pose.shift_x_px - cos * x + sin * y],
            [sin, cos, (image[0] - 1) / 2 + pose.shift_y_px - sin * x - cos * y],
            [0, 0, 1],
        ]
    )


def resample(image: np.ndarray, matrix: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An array of `shape` whose pixel (x, y) is the image's at `matrix`·(x, y, 1)."""
    return cv2.warpAffine(
        image,
        matrix[:2],
        (shape[1], shape[0]),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def enlargement(step_x: float, step_y: float) -> np.ndarray:
    """The 3×3 matrix from a grid of cells, each step_x × step_y pixels, to those pixels."""
    return np.array([[step_x, 0, (step_x - 1) / 2], [0, step_y, (step_y - 1) / 2], [0, 0, 1]])


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def covered_spans(
    matrix: np.ndarray, shape: tuple[int, ...], image: tuple[int, ...], inset_px: float = 0.0
) -> np.ndarray:
    """For each row of `shape`, the columns [start, stop) that `matrix` takes into the image."""
    rows = np.arange(shape[0])
    start, stop = np.zeros(shape[0]), np.full(shape[0], shape[1] - 1.0)
    for (along, down, offset), size in zip(matrix[:2], (image[1], image[0]), strict=True):
        origin = down * rows + offset
        slope = along if abs(along) > 1e-12 else 1e-12
        first, last = inset_px - 0.5 - origin, size - 0.5 - inset_px - origin
        start = np.maximum(start, np.minimum(first / slope, last / slope))
        stop = np.minimum(stop, np.maximum(first / slope, last / slope))
    start = np.ceil(np.minimum(start, shape[1]))
    return np.stack([start, np.maximum(np.floor(stop) + 1, start)], axis=1).astype(np.int64)


def span_mask(spans: np.ndarray, width: int) -> np.ndarray:
    columns = np.arange(width, dtype=np.int32)
    bounds = spans.astype(np.int32)
    return (columns >= bounds[:, :1]) & (columns < bounds[:, 1:])


def halve(image: np.ndarray) -> np.ndarray:
    """Half the size, rounded up. With even sides, each pixel is the mean of four."""
    return cv2.resize(image, (-(-image.shape[1] // 2), -(-image.shape[0] // 2)))


def shrink(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The area mean on a grid of `shape`, as float32. Halving first is many times quicker."""
    while image.shape[0] >= 2 * shape[0] and image.shape[1] >= 2 * shape[1]:
        even = image[: image.shape[0] & ~1, : image.shape[1] & ~1]
        image = cv2.resize(even, None, None, 0.5, 0.5, cv2.INTER_AREA)
    return cv2.resize(image.astype(np.float32), (shape[1], shape[0]), None, 0, 0, cv2.INTER_AREA)
