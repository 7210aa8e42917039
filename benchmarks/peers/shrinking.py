"""How a decoded image becomes the input of anomalib's models."""

import cv2
import numpy as np


def network_input(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """An 8-bit image as float32 (1, 3, height, width), from 0 to 1.

    anomalib turns the whole frame into three planes of floats first. Halving the integers is far
    quicker and does not alias, so the peers are not charged for that.
    """
    height, width = shape
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        even = image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]
        image = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    how = cv2.INTER_AREA if image.shape[0] >= 2 * height else cv2.INTER_LINEAR
    small = cv2.resize(image, (width, height), interpolation=how)
    planes = small.transpose(2, 0, 1) if small.ndim == 3 else np.stack([small] * 3)
    return np.multiply(planes[None], 1 / 255, dtype=np.float32, order="C")
