"""All maps as one heat map, on which 1.0 is the limit."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..grids import inverse, resample
from ..preprocess.prepared import Prepared
from ..scorers.protocol import Grid, ScoreMap

LEVELS_PER_LIMIT = 64
"""The fixed scale on which heat is quantised to 0…255 for equations (3) and (4)."""


def heat_map(image: Prepared, maps: Sequence[ScoreMap]) -> np.ndarray:
    """float32 at the image's size."""
    canvas = image.canvas
    fused = np.zeros(canvas.fine_shape, np.float32)
    for each in maps:
        if each.grid is not Grid.FRAME:
            cv2.max(fused, cv2.resize(each.heat(each.values), fused.shape[::-1]), dst=fused)
    beyond = None
    if canvas.fine_roi is not None:
        fused, beyond = fused * canvas.fine_roi, 0
    fine_to_image = image.to_image @ image.matrix @ canvas.from_fine
    heat = resample(fused, inverse(fine_to_image), image.image_shape, beyond)
    for each in maps:
        if each.grid is Grid.FRAME:
            own = resample(each.heat(each.values), inverse(canvas.from_fine), image.image_shape)
            cv2.max(heat, own, dst=heat)
    return heat


def quantise(heat: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(heat, alpha=LEVELS_PER_LIMIT)
