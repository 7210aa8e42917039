"""Good images shot again, in simulation, at the edge of the light and pose that a line may see.

Training photos are often taken within minutes of each other. A limit set on them alone would
reject good parts as soon as the light changed or a fixture wore.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from .grids import inverse, placement
from .lighting import gain_surface
from .records import Pose
from .view import View, Viewer

_CONDITIONS = (  # exposure; tilt across and down; shift across and down, of the width; turn
    (1.3, 0.1, 0.1, 0.02, 0.007, 3.0),
    (0.7, 0.15, -0.15, -0.02, -0.013, -3.0),
    (1.2, -0.1, 0.1, -0.011, 0.02, -1.7),
    (0.8, -0.15, 0.0, 0.005, -0.02, 1.1),
)
_MOST_NOISE = 5.0
"""Grey levels out of 255. Finer grain beyond this is the surface's, and dims with the light."""
_NOISE_HEADROOM = 1.5
_USUAL_DEVIATIONS = 4.0
_MOST_RAISED = 3.0
"""A part that cannot bear these conditions had better be rejected in them than go unseen."""
_HEADROOM = 2.5
"""A few shots, judged by spreads that they have widened, understate a day's worst parts."""


def reshoot(viewer: Viewer, image: np.ndarray, original: View, which: int) -> Iterator[View]:
    """Two views of `image`, under conditions that `which` picks."""
    white, shape = viewer.format.white, image.shape
    sensor = min(_noise_level(image) * 255 / white, _MOST_NOISE)
    for number in (2 * which, 2 * which + 1):
        exposure, across, down, x, y, turn = _CONDITIONS[number % len(_CONDITIONS)]
        moved = image
        if viewer.aligner is not None:
            # The fractions put each shot at another phase of the pixel grid.
            reach_px = min(shape[1], 2 * shape[0])
            turn *= min(2 * min(shape[:2]) / max(shape[:2]), 1)
            pose = Pose(x * reach_px + 0.37 * number, y * reach_px + 0.61 * number, turn)
            matrix = placement(pose, viewer.canvas, shape) @ inverse(original.matrix)
            moved = cv2.warpAffine(
                image, matrix[:2], shape[1::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
            )
        # Relative to the reference's light, since the image may already be bright or dark.
        light = exposure * original.gain[0] * np.array([1, across, down, 0, 0, 0])
        surface = gain_surface(light, shape)
        shot = moved * (surface if moved.ndim == 2 else surface[..., None])
        noise = np.random.default_rng(number).random(shape, np.float32)
        # Dimming the picture dims its noise, which a real sensor would add in full.
        variance = 1 + sensor**2 * max(1 - exposure**2, 0) * _NOISE_HEADROOM
        shot += (noise - 0.5) * np.float32((12 * variance) ** 0.5 * white / 255) + 0.5
        view = viewer.view(shot.clip(0, white, out=shot).astype(image.dtype))
        yield _within(viewer, view, original)


def stress_floors(peaks: np.ndarray, shots: Sequence[tuple[int, Sequence[float]]]) -> np.ndarray:
    """For each layer, the least limit that passes every shot.

    `peaks` is (images, layers) for the good images; a shot is its image's row and its own peaks.
    """
    usual = np.median(peaks, axis=0)
    # What an image has beyond the usual, such as a speck of dust, is no effect of the stress.
    rise = np.max([np.array(own) - np.maximum(peaks[row], usual) for row, own in shots], axis=0)
    ceiling = _MOST_RAISED * np.maximum(usual, _USUAL_DEVIATIONS)
    return np.minimum(usual + _HEADROOM * np.maximum(rise, 0), ceiling)


def _noise_level(image: np.ndarray) -> float:
    """The standard deviation of white noise that would bend the rows as much as most of them do."""
    bends = np.abs(np.diff(image[:: -(-len(image) // 64)].astype(np.float32), n=2, axis=1)).ravel()
    return float(np.sort(bends)[: 9 * len(bends) // 10].mean()) / (0.657 * 6**0.5)


def _within(viewer: Viewer, view: View, original: View) -> View:
    """Hide the border that the warp made up."""
    start = np.maximum(view.spans[:, 0], original.spans[:, 0] + 1)
    stop = np.maximum(np.minimum(view.spans[:, 1], original.spans[:, 1] - 1), start)
    seen = viewer.small_cover(original.matrix, original.image_shape)
    image = view.small.image
    filled = np.where(seen if image.ndim == 2 else seen[..., None], image, original.small.image)
    small = replace(view.small, image=filled)
    spans = np.stack([start, stop], axis=1).clip(0, viewer.fine_shape[1])
    return replace(view, spans=spans, small=small)
