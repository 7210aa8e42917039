"""All layers as one heat map, on which 1.0 is the limit."""

from collections.abc import Sequence

import cv2
import numpy as np

from .grids import inverse, resample
from .model import Layer, Source
from .view import View, Viewer

LEVELS_PER_LIMIT = 64
"""The fixed scale on which heat is quantised to 0…255 for equations (3) and (4)."""


def to_image(viewer: Viewer, view: View, layer: Layer) -> np.ndarray:
    """The matrix from a layer's grid to the image."""
    if layer.source is Source.MARGIN:
        return viewer.from_fine
    return view.to_image @ view.matrix @ viewer.from_grid(layer.values.shape)


def heat_map(viewer: Viewer, view: View, layers: Sequence[Layer]) -> np.ndarray:
    """float32 at the image's size."""
    fused = np.zeros(viewer.fine_shape, np.float32)
    margin = None
    for layer in layers:
        heat = layer.heat(layer.values)
        if layer.source is Source.MARGIN:
            margin = heat
        else:
            cv2.max(fused, cv2.resize(heat, fused.shape[::-1]), dst=fused)
    if viewer.fine_roi is not None:
        fused *= viewer.fine_roi
    fine_to_image = view.to_image @ view.matrix @ viewer.from_fine
    heat = resample(fused, inverse(fine_to_image), view.image_shape)
    if margin is not None:
        cv2.max(heat, resample(margin, inverse(viewer.from_fine), view.image_shape), dst=heat)
    return heat


def quantise(heat: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(heat, alpha=LEVELS_PER_LIMIT)
