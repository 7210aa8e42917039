"""The real crops that a classifier keeps, to synthesise from and to show beside a sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from .features import to_levels

_MAX_SIDE_PX = 1024


def to_stored(crop: np.ndarray, white: int) -> np.ndarray:
    """A crop as it is kept: uint8, no larger than 1024 pixels, and grey unless it has colour."""
    shrink = _MAX_SIDE_PX / max(crop.shape[:2])
    if shrink < 1:
        size = [max(1, round(side * shrink)) for side in crop.shape[1::-1]]
        crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
    if crop.ndim == 3 and (crop == crop[..., :1]).all():
        crop = crop[..., 0]
    return to_bytes(to_levels(crop, white))


def to_bytes(levels: np.ndarray) -> np.ndarray:
    """Grey levels as a file holds them: uint8, with no axis for a single channel."""
    image = np.rint(levels).clip(0, 255).astype(np.uint8)
    return image[..., 0] if image.shape[2:] == (1,) else image


@dataclass(frozen=True, eq=False)
class Gallery:
    """N crops of any size, packed end to end."""

    pixels: np.ndarray
    """uint8, flat."""
    layout: np.ndarray
    """(N, 4): each crop's start in `pixels`, height, width and channels."""
    features: np.ndarray
    """float32 (N, F), of the crops as they were given."""
    classes: np.ndarray
    """(N,): each crop's true type."""
    probabilities: np.ndarray
    """(N, K), out of bag: the forest is sure of nearly every crop that it was grown on."""

    @classmethod
    def pack(
        cls,
        images: Sequence[np.ndarray],
        features: np.ndarray,
        classes: np.ndarray,
        probabilities: np.ndarray,
    ) -> "Gallery":
        starts = np.cumsum([0] + [image.size for image in images[:-1]])
        layout = np.column_stack([starts, [np.atleast_3d(image).shape for image in images]])
        pixels = np.concatenate([image.ravel() for image in images])
        return cls(pixels, layout, features, classes, probabilities)

    def __len__(self) -> int:
        return len(self.layout)

    @property
    def channels(self) -> int:
        return int(self.layout[:, 3].max())

    def image(self, row: int) -> np.ndarray:
        """uint8, (H, W) or (H, W, 3)."""
        start, height, width, channels = self.layout[row]
        image = self.pixels[start : start + height * width * channels].reshape(height, width, -1)
        return image if channels > 1 else image[..., 0]

    def take(self, rows: np.ndarray) -> "Gallery":
        images = [self.image(row) for row in rows]
        return self.pack(images, self.features[rows], self.classes[rows], self.probabilities[rows])

    def distances(self, features: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """(N,): Euclidean distance from one vector, in features standardised by `scale`."""
        return np.linalg.norm((self.features - features) / scale, axis=1)
