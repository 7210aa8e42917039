"""Faults of a whole frame: black, blank, saturated, blurred or of something else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..grids import shrink, to_grey
from ..stored import stored
from .prepared import Prepared

UNLIKE = "the image does not show this part: it is missing, far out of place or another part"
PLAIN_CONTRAST = 0.07
"""A surface with less contrast than this shows more of the light than of the part."""

_SAMPLED_LINES = 48
_LAYOUT = (16, 16)
_LAYOUT_SLACK = 0.4


@dataclass(frozen=True)
class FrameFigures:
    mean: float
    """From 0 to 1."""
    contrast: float
    """Standard deviation over the mean."""
    clipped: float
    """The share of pixels at white."""
    sharpness: tuple[float, float]
    """The steepest slopes across and down, over the standard deviation."""
    layout: np.ndarray
    """A thumbnail with zero mean and unit length: two of them multiply to their correlation."""
    lost_rows: int
    """Pure black rows that cut through the picture, as a camera sends for lost packets."""
    fault: str | None
    """What the preprocessor found wrong."""

    @classmethod
    def of(cls, image: Prepared) -> "FrameFigures":
        roi = image.canvas.roi_on(image.canvas.small_shape)
        grey = image.raw[::2, ::2].ravel() if roi is None else image.raw[roi]
        mean, deviation = moments(grey)
        whole_mean, whole_deviation = moments(image.raw)
        variation = max(whole_deviation, PLAIN_CONTRAST * whole_mean)
        frame, scale = image.unscaled, image.white * (variation + 1e-3)
        rows = frame[:: -(-len(frame) // _SAMPLED_LINES)]
        columns = frame[:, :: -(-frame.shape[1] // _SAMPLED_LINES)].swapaxes(0, 1)
        return cls(
            mean,
            deviation / (mean + 0.01),
            np.count_nonzero(grey > 0.98) / grey.size,
            (_steepest(rows) / scale, _steepest(columns) / scale),
            _layout(image, roi),
            _lost_rows(image.levels[0], image.white),
            image.fault,
        )


@stored(
    "frame limits",
    "typical_mean least_mean least_contrast most_clipped least_sharpness layouts least_likeness "
    "allows_black_rows",
)
@dataclass(frozen=True)
class FrameLimits:
    """Bounds wide enough that ordinary changes of light never reach them."""

    typical_mean: float
    least_mean: float
    least_contrast: float
    most_clipped: float
    least_sharpness: tuple[float, float]
    allows_black_rows: bool
    layouts: np.ndarray | None = None
    least_likeness: float = -1.0

    @classmethod
    def fit(cls, frames: Sequence[FrameFigures]) -> "FrameLimits":
        """A fifth of `frames` may themselves be faulty, and nearly half of them empty."""
        detail = np.array([frame.contrast * (frame.mean + 0.01) for frame in frames])
        frames = [frames[n] for n in np.flatnonzero(detail >= 0.1 * np.median(detail)).tolist()]
        low_mean, contrast, across, down = np.quantile(
            [(frame.mean, frame.contrast, *frame.sharpness) for frame in frames], 0.2, axis=0
        ).tolist()
        clipped = float(np.quantile([frame.clipped for frame in frames], 0.8))
        return cls(
            typical_mean=max(float(np.median([frame.mean for frame in frames])), 1e-6),
            least_mean=0.25 * low_mean,
            least_contrast=0.2 * contrast,
            most_clipped=clipped + 0.7 * (1 - clipped),
            least_sharpness=(0.4 * across, 0.4 * down),
            allows_black_rows=bool(np.mean([frame.lost_rows > 0 for frame in frames]) > 0.2),
        )

    def with_layouts(self, frames: Sequence[FrameFigures], shown: Sequence[int]) -> "FrameLimits":
        """Also demand a likeness to one of the `shown` frames, as all of the good `frames` have."""
        every = np.array([frame.layout for frame in frames])
        likeness = every @ every[list(shown)].T
        likeness[list(shown), range(len(shown))] = -1
        least = 1 - _LAYOUT_SLACK - 2 * (1 - float(likeness.max(axis=1).min()))
        return replace(self, layouts=every[list(shown)], least_likeness=least)

    def fault(self, frame: FrameFigures) -> str | None:
        share = frame.mean / self.typical_mean
        if frame.mean < self.least_mean:
            return f"the frame is black or far too dark: {share:.0%} of the usual brightness"
        if frame.clipped > self.most_clipped:
            return f"the frame is saturated: {frame.clipped:.0%} of it is white"
        if frame.contrast < self.least_contrast:
            return "the frame is blank: the part is missing or hidden"
        if frame.lost_rows and not self.allows_black_rows:
            return f"{frame.lost_rows} rows of the frame are black: check the camera and its cable"
        if frame.fault is not None:
            return frame.fault
        if self.layouts is not None and (self.layouts @ frame.layout).max() < self.least_likeness:
            return UNLIKE
        if any(np.less(frame.sharpness, self.least_sharpness)):
            return "the frame is badly blurred: out of focus, or taken in motion"
        return None


def moments(values: np.ndarray) -> tuple[float, float]:
    mean, deviation = cv2.meanStdDev(values)
    return mean.item(), deviation.item()


def _layout(image: Prepared, roi: np.ndarray | None) -> np.ndarray:
    """Of the region of interest or, if that is plain, the canvas. Zero if that is plain too."""
    grey = image.raw
    if roi is not None and not image.preprocessor.is_plain(roi):
        grey = (grey - grey[roi].mean()) * roi
    elif image.preprocessor.is_plain(np.s_[::4, ::4]):
        grey = np.zeros_like(grey)
    layout = shrink(grey, _LAYOUT).ravel()
    layout -= layout.mean()
    return layout / (np.linalg.norm(layout) + np.float32(1e-6))


def _lost_rows(frame: np.ndarray, white: int) -> int:
    """A dark backdrop also gives black rows, but none next to a row that is mostly lit."""
    columns = frame[:, frame.shape[1] // 16 :: frame.shape[1] // 8].reshape(len(frame), -1)
    black = np.count_nonzero(columns, axis=1) == 0
    edges = np.flatnonzero(black[1:] != black[:-1])
    lit = (np.mean(frame[y + black[y]] > 0.03 * white) > 0.9 for y in edges)
    return int(np.count_nonzero(black)) if any(lit) else 0


def _steepest(lines: np.ndarray) -> float:
    grey = to_grey(np.ascontiguousarray(lines))
    # On such small integers a stable sort is a radix sort, and quicker than a partition.
    slopes = np.sort(cv2.absdiff(grey[:, 2:], grey[:, :-2]), axis=None, kind="stable")
    return float(slopes[-max(len(slopes) // 200, 4) :].mean())
