"""Moving images between pixel grids. A 3×3 matrix takes one grid's (x, y, 1) to another's."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit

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


def placement(
    pose: Pose, recipe: tuple[int, ...], image: tuple[int, ...], scale: float = 1.0
) -> np.ndarray:
    """The 3×3 matrix that takes a recipe's (x, y, 1) to the image's, given both shapes."""
    turn = math.radians(pose.turn_deg)
    cos, sin = scale * math.cos(turn), scale * math.sin(turn)
    x, y = (recipe[1] - 1) / 2, (recipe[0] - 1) / 2
    return np.array(
        [
            [cos, -sin, (image[1] - 1) / 2 + pose.shift_x_px - cos * x + sin * y],
            [sin, cos, (image[0] - 1) / 2 + pose.shift_y_px - sin * x - cos * y],
            [0, 0, 1],
        ]
    )


def resample(
    image: np.ndarray, matrix: np.ndarray, shape: Sequence[int], beyond: float | None = None
) -> np.ndarray:
    """An array of `shape` whose pixel (x, y) is the image's at `matrix`·(x, y, 1).

    Outside the image lies the value `beyond`, or else the image's nearest pixel.
    """
    return cv2.warpAffine(
        image,
        matrix[:2],
        (int(shape[1]), int(shape[0])),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if beyond is None else cv2.BORDER_CONSTANT,
        borderValue=(beyond or 0,) * 3,
    )


def inverse(matrix: np.ndarray) -> np.ndarray:
    """Many times quicker than numpy's."""
    return cv2.invert(matrix)[1]


def enlargement(step_x: float, step_y: float) -> np.ndarray:
    """The 3×3 matrix from a grid of cells, each step_x × step_y pixels, to those pixels."""
    return np.array([[step_x, 0, (step_x - 1) / 2], [0, step_y, (step_y - 1) / 2], [0, 0, 1]])


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def covered_spans(
    matrix: np.ndarray, shape: tuple[int, ...], image: tuple[int, ...], inset_px: float = 0.0
) -> np.ndarray:
    """For each row of `shape`, the columns [start, stop) that `matrix` takes into the image."""
    return _spans(
        np.ascontiguousarray(matrix), shape[0], shape[1], image[0], image[1], float(inset_px)
    )


@njit(nogil=True, cache=True)
def _spans(
    matrix: np.ndarray, rows: int, columns: int, height: int, width: int, inset_px: float
) -> np.ndarray:
    spans = np.empty((rows, 2), np.int64)
    for row in range(rows):
        start, stop = 0.0, columns - 1.0
        for axis, size in enumerate((width, height)):
            origin = matrix[axis, 1] * row + matrix[axis, 2]
            slope = matrix[axis, 0] if abs(matrix[axis, 0]) > 1e-12 else 1e-12
            first = (inset_px - 0.5 - origin) / slope
            last = (size - 0.5 - inset_px - origin) / slope
            start, stop = max(start, min(first, last)), min(stop, max(first, last))
        spans[row, 0] = math.ceil(min(start, columns))
        spans[row, 1] = max(math.floor(max(stop, -1.0)) + 1, spans[row, 0])
    return spans


@njit(nogil=True, cache=True)
def span_mask(spans: np.ndarray, width: int) -> np.ndarray:
    mask = np.zeros((len(spans), width), np.bool_)
    for row in range(len(spans)):
        mask[row, spans[row, 0] : spans[row, 1]] = True
    return mask


def halve(image: np.ndarray) -> np.ndarray:
    """Half the size, rounded up. With even sides, each pixel is the mean of four."""
    return cv2.resize(image, (-(-image.shape[1] // 2), -(-image.shape[0] // 2)))


def shrink(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The area mean on a grid of `shape`, as float32. Halving first is many times quicker."""
    while image.shape[0] >= 2 * shape[0] and image.shape[1] >= 2 * shape[1]:
        even = image[: image.shape[0] & ~1, : image.shape[1] & ~1]
        image = cv2.resize(even, None, None, 0.5, 0.5, cv2.INTER_AREA)
    return cv2.resize(image.astype(np.float32), (shape[1], shape[0]), None, 0, 0, cv2.INTER_AREA)


def per_channel(plane: np.ndarray, image: np.ndarray) -> np.ndarray:
    """An (H, W) array in the shape that broadcasts over `image`'s colours, if it has any."""
    return plane if image.ndim == 2 else plane[..., None]


def read_only(array: np.ndarray) -> np.ndarray:
    """Mapped arrays are read-only; matching them keeps each kernel to one compiled form."""
    array = array.view()
    array.setflags(write=False)
    return array
