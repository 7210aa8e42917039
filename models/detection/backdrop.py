"""The plain surface around a part, whose dust should not set the limit for the part itself."""

import cv2
import numpy as np

from .limit import Tail

_PLAIN = 0.2
"""Of the edge strength in the part's busiest cells."""
_SHARE_OF_PART = 1 / 3
_LEAST_WEIGHT = 0.3


def backdrop_weights(edges: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """A weight for each cell, from each good image's `edges` and `deviations`: (images, h, w).

    The backdrop is what is plain in nearly every image and joined to the frame's border. It is
    weighted down only as far as keeps its worst deviations to a third of those on the part.
    """
    strength = np.quantile(edges, 0.9, axis=0)
    plain = strength < _PLAIN * np.quantile(strength, 0.95)
    framed = np.pad(plain, 1, constant_values=True).view(np.uint8)
    labels = cv2.connectedComponents(framed, connectivity=4)[1]
    outside = (labels == labels[0, 0]).view(np.uint8)
    backdrop = cv2.erode(outside, np.ones((3, 3), np.uint8))[1:-1, 1:-1] > 0
    weights = np.ones(backdrop.shape, np.float32)
    if backdrop.any() and not backdrop.all():
        on_backdrop, on_part = (
            Tail.fit(deviations[:, cells].max(axis=1)).limit(0.01)
            for cells in (backdrop, ~backdrop)
        )
        weights[backdrop] = np.clip(_SHARE_OF_PART * on_part / on_backdrop, _LEAST_WEIGHT, 1)
    return cv2.GaussianBlur(weights, (3, 3), 0)
