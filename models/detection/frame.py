"""Faults of a whole frame: black, blank, saturated, blurred or of something else."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from .grids import covered_spans, shrink, span_mask, to_grey
from .view import View, Viewer

UNLIKE = "the image does not show this part: it is missing, far out of place or another part"

_SAMPLED_LINES = 48
_LAYOUT = (16, 16)
_LAYOUT_SLACK = 0.4
_PLAIN_CONTRAST = 0.07
"""A surface with less contrast than this shows more of the light than of the part."""
_MOST_BURNT = 0.15
_MOST_UNSEEN = 0.25
_MOST_CUT_OFF = 0.02
"""Of a part that has moved further than `_FAR`, a share of the frame's longer side."""
_FAR = 0.05
_NEVER_WHITE = 0.6
"""What is darker than this in the reference stays below white in any ordinary light."""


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
    unseen: str | None
    """Why too little of the part can be inspected, if that is so."""

    @classmethod
    def of(cls, viewer: Viewer, view: View) -> "FrameFigures":
        roi = viewer.roi_on(viewer.small_shape)
        grey = view.raw[::2, ::2].ravel() if roi is None else view.raw[roi]
        mean, deviation = _moments(grey)
        whole_mean, whole_deviation = _moments(view.raw)
        variation = max(whole_deviation, _PLAIN_CONTRAST * whole_mean)
        image, scale = view.unscaled, viewer.format.white * (variation + 1e-3)
        rows = image[:: -(-len(image) // _SAMPLED_LINES)]
        columns = image[:, :: -(-image.shape[1] // _SAMPLED_LINES)].swapaxes(0, 1)
        return cls(
            mean,
            deviation / (mean + 0.01),
            np.count_nonzero(grey > 0.98) / grey.size,
            (_steepest(rows) / scale, _steepest(columns) / scale),
            _layout(viewer, view.raw, roi),
            _unseen(viewer, view),
        )


@dataclass(frozen=True)
class FrameLimits:
    """Bounds wide enough that ordinary changes of light never reach them."""

    typical_mean: float
    least_mean: float
    least_contrast: float
    most_clipped: float
    least_sharpness: tuple[float, float]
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
        if frame.unseen is not None:
            return frame.unseen
        if self.layouts is not None and (self.layouts @ frame.layout).max() < self.least_likeness:
            return UNLIKE
        if any(np.less(frame.sharpness, self.least_sharpness)):
            return "the frame is badly blurred: out of focus, or taken in motion"
        return None


def _layout(viewer: Viewer, grey: np.ndarray, roi: np.ndarray | None) -> np.ndarray:
    """Of the region of interest or, if that is plain, the frame. Zero if that is plain too."""
    if roi is not None and not _is_plain(viewer, roi):
        grey = (grey - grey[roi].mean()) * roi
    elif _is_plain(viewer, np.s_[::4, ::4]):
        grey = np.zeros_like(grey)
    layout = shrink(grey, _LAYOUT).ravel()
    layout -= layout.mean()
    return layout / (np.linalg.norm(layout) + np.float32(1e-6))


def _is_plain(viewer: Viewer, where: np.ndarray | tuple[slice, slice]) -> bool:
    if viewer.reference is None:
        return False
    mean, deviation = _moments(viewer.typical[where])
    return deviation < _PLAIN_CONTRAST * mean


def _moments(values: np.ndarray) -> tuple[float, float]:
    mean, deviation = cv2.meanStdDev(values)
    return mean.item(), deviation.item()


def _unseen(viewer: Viewer, view: View) -> str | None:
    """Where the camera saw nothing the residual is zero, so too much of that must not pass."""
    subject = viewer.subject
    if subject is None or viewer.reference is None:
        return None
    what = "the part" if viewer.roi is None else "the region of interest"
    size = np.count_nonzero(subject)
    burnt = subject & (view.raw > 0.98) & (viewer.typical < _NEVER_WHITE)
    if (share := np.count_nonzero(burnt) / size) > _MOST_BURNT:
        return f"the frame is saturated: {share:.0%} of {what} has turned white"
    matrix = view.matrix @ viewer.from_grid(subject.shape)
    spans = covered_spans(matrix, subject.shape, view.image_shape, inset_px=-1)
    share = np.count_nonzero(subject & ~span_mask(spans, subject.shape[1])) / size
    far = math.hypot(view.pose.shift_x_px, view.pose.shift_y_px) > _FAR * max(viewer.canvas)
    if viewer.aligner is not None and share > (_MOST_CUT_OFF if far else _MOST_UNSEEN):
        return f"{share:.0%} of {what} has moved out of the frame"
    return None


def _steepest(lines: np.ndarray) -> float:
    grey = to_grey(np.ascontiguousarray(lines))
    # On such small integers a stable sort is a radix sort, and quicker than a partition.
    slopes = np.sort(cv2.absdiff(grey[:, 2:], grey[:, :-2]), axis=None, kind="stable")
    return float(slopes[-max(len(slopes) // 200, 4) :].mean())
