"""The preprocessing of `sparse` and `deep`: the part in its usual pose, size and light."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..grids import (
    covered_spans,
    enlargement,
    inverse,
    placement,
    pyramid,
    read_only,
    resample,
    shrink,
    span_mask,
    to_grey,
)
from ..heuristics import is_on
from ..options import Options
from ..records import Pose
from ..stored import stored
from .canvas import Canvas
from .frame_checks import PLAIN_CONTRAST, UNLIKE, moments
from .image_format import ImageFormat
from .lighting import axis, cell_means, fit_gain, gain_surface, relight, row_gains
from .prepared import Prepared
from .reference import Reference
from .reference_fitting import fit_reference

_BESIDE_PART = 0.4
"""The weight of the backdrop next to the part, where lint is far more common than a burr."""
_CLIPPED = 0.97
_APART_FROM_BACKDROP = 0.15
_LEAST_PART = 0.05
_MOST_BURNT = 0.15
_NEVER_WHITE = 0.6
"""What is darker than this in the reference stays below white in any ordinary light."""
_MOST_UNSEEN = 0.25
_MOST_CUT_OFF = 0.02
"""Of a part that has moved further than `_FAR`, a share of the canvas's longer side."""
_FAR = 0.05
_SILHOUETTE_BLUR = 0.015
"""Of that side. The mean of many parts is a little larger than any one of them."""


@stored("normaliser", "format canvas reference")
@dataclass(frozen=True)
class Normaliser:
    format: ImageFormat
    canvas: Canvas
    reference: Reference

    @classmethod
    def fit(
        cls,
        sample: Sequence[np.ndarray],
        options: Options,
        roi: np.ndarray | None,
        usual_pose: np.ndarray | None,
    ) -> "Normaliser":
        return cls(*fit_reference(sample, roi, usual_pose))

    def prepare(self, image: np.ndarray) -> Prepared:
        canvas, reference, shape = self.canvas, self.reference, (image.shape[0], image.shape[1])
        levels = pyramid(image) if reference.aligner or canvas.fine_level else [image]
        fix, objects = reference.locate(levels)
        matrix, source = fix.matrix(canvas.shape, shape), levels[canvas.fine_level]
        on_fine = inverse(canvas.from_fine) @ matrix @ canvas.from_fine
        still = reference.aligner is None and shape == canvas.shape
        fine = source if still else resample(source, on_fine, canvas.fine_shape)
        # Smoothing and interpolation both guess at what lies beyond an edge.
        spans = covered_spans(on_fine, canvas.fine_shape, source.shape, inset_px=1)
        spans = spans.clip(1, canvas.fine_shape[1] - 1)
        spans[0] = spans[-1] = 0

        small = shrink(fine, canvas.small_shape) / np.float32(self.format.white)
        raw, covered = to_grey(small), self._covered(matrix, shape, canvas.small_shape)
        roi = canvas.roi_on(canvas.small_shape)
        gain = fit_gain(raw, self._typical_cells, covered if roi is None else covered & roi)
        lit, burnt = self._lit(small, gain, covered)
        pose = reference.pose_of(fix)
        fault = self._unseen(raw, matrix, shape, pose)
        recognised = reference.aligner and fix.match >= 0.5 * reference.good_match
        if reference.finder and not recognised:
            fault = UNLIKE
        elif reference.finder and objects > reference.finder.most_objects:
            fault = "there is more than one part in the frame, or another large object beside it"
        return Prepared(
            preprocessor=self,
            fine=fine,
            spans=spans,
            gain=gain,
            small=lit,
            raw=raw,
            matrix=matrix,
            to_image=np.eye(3),
            image_shape=shape,
            levels=tuple(levels[: canvas.fine_level + 1]),
            unscaled=source,
            pose=pose,
            scale=fix.scale,
            trust=_trust(covered & ~burnt),
            fault=fault,
            recognised=recognised,
        )

    def reduced(self, image: Prepared, shape: tuple[int, int]) -> np.ndarray:
        """`image.small` at another size."""
        canvas, source = self.canvas, image.fine
        if shape == canvas.small_shape:
            return image.small
        if canvas.fine_level and image.levels and shape[1] > canvas.fine_shape[1]:
            source = self._on_canvas(image)
        if shape[1] > source.shape[1]:
            source = cv2.resize(source, shape[::-1], interpolation=cv2.INTER_CUBIC)
        seen = shrink(source, shape) / np.float32(self.format.white)
        return self._lit(seen, image.gain, self._covered(image.matrix, image.image_shape, shape))[0]

    def usual_matrix(self) -> np.ndarray:
        return placement(self.reference.usual, self.canvas.shape, self.format.shape)

    def weights(self, shape: tuple[int, ...]) -> np.ndarray:
        weights, part = self.canvas.inspected_on(shape), self.reference.silhouette
        if part is not None and self.reference.inspects_part and is_on("backdrop"):
            weights[shrink(part.astype(np.float32), shape) < 0.25] *= _BESIDE_PART
        return weights

    def atom(self, image: Prepared, *, whole: bool) -> np.ndarray:
        canvas, white = self.canvas, np.float32(self.format.white)
        seen = self._on_canvas(image) if whole else image.fine
        shape, to_canvas = seen.shape[:2], np.eye(3) if whole else canvas.from_fine
        spans = covered_spans(image.matrix @ to_canvas, shape, image.image_shape)
        channels = seen.size // math.prod(shape)
        from_small = inverse(canvas.from_grid(canvas.small_shape)) @ to_canvas
        typical = resample(self.reference.image * white, from_small, shape)
        atom = np.empty_like(seen)
        seen, typical, out = (a.reshape(shape[0], -1) for a in (read_only(seen), typical, atom))
        across = np.repeat(axis(shape[1]), channels).astype(np.float32)
        gains = row_gains(image.gain, axis(shape[0]))
        relight(seen, typical, out, spans * channels, gains, across, white)
        return atom

    def is_plain(self, where: np.ndarray | tuple[slice, slice]) -> bool:
        mean, deviation = moments(self._typical[where])
        return deviation < PLAIN_CONTRAST * mean

    @cached_property
    def subject(self) -> np.ndarray | None:
        """On the small image: what has to be in view, if that can be told from the backdrop."""
        roi, part = self.canvas.roi_on(self.canvas.small_shape), self.reference.silhouette
        if part is not None:
            return part if roi is None or not (part & roi).any() else part & roi
        if roi is not None:
            return roi
        grey = self._typical
        border = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
        low, high = np.quantile(border, (0.01, 0.99))
        part = (grey < low - _APART_FROM_BACKDROP) | (grey > high + _APART_FROM_BACKDROP)
        return part if part.mean() >= _LEAST_PART else None

    @cached_property
    def _typical(self) -> np.ndarray:
        return to_grey(self.reference.image)

    @cached_property
    def _typical_cells(self) -> np.ndarray:
        return cell_means(self._typical)

    @cached_property
    def _references(self) -> dict[tuple[int, ...], np.ndarray]:
        return {self.canvas.small_shape: self.reference.image}

    def _on_canvas(self, image: Prepared) -> np.ndarray:
        return resample(image.levels[0], image.matrix, self.canvas.shape)

    def _covered(
        self, matrix: np.ndarray, image: tuple[int, int], shape: tuple[int, int]
    ) -> np.ndarray:
        """The pixels of a grid of `shape` over the canvas that lie wholly within the image."""
        cell_px = self.canvas.shape[1] / shape[1]
        to_source = matrix @ enlargement(cell_px, self.canvas.shape[0] / shape[0])
        return span_mask(covered_spans(to_source, shape, image, inset_px=0.45 * cell_px), shape[1])

    def _lit(
        self, seen: np.ndarray, gain: np.ndarray, covered: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A reduced image in the reference's light, and where too much light has hidden it."""
        shape, burnt = covered.shape, np.zeros_like(covered)
        if shape not in self._references:
            self._references[shape] = cv2.resize(self.reference.image, shape[::-1])
        reference, roi = self._references[shape], self.canvas.roi_on(shape)
        surface = gain_surface(gain, shape)
        lit = cv2.multiply(seen, surface if seen.ndim == 2 else cv2.merge([surface] * 3))
        # A clipped pixel says only that the part is at least this bright.
        clipped = seen > _CLIPPED
        if clipped.any():
            np.maximum(lit, reference, out=lit, where=clipped)
            dimmed = surface < np.minimum(to_grey(reference) / 0.8, 0.95)
            burnt = (to_grey(seen) > _CLIPPED) & dimmed
        cv2.copyTo(reference, (~(covered if roi is None else covered & roi)).view(np.uint8), lit)
        return lit.clip(0, 1, out=lit), burnt

    def _unseen(
        self, raw: np.ndarray, matrix: np.ndarray, image: tuple[int, int], pose: Pose
    ) -> str | None:
        """Where the camera saw nothing the residual is zero, so too much of that must not pass."""
        if (subject := self.subject) is None:
            return None
        whole = self.canvas.roi is None or self.reference.inspects_part
        what, size = "the part" if whole else "the region of interest", np.count_nonzero(subject)
        burnt = subject & (raw > 0.98) & (self._typical < _NEVER_WHITE)
        if (share := np.count_nonzero(burnt) / size) > _MOST_BURNT:
            return f"the frame is saturated: {share:.0%} of {what} has turned white"
        to_image = matrix @ self.canvas.from_grid(subject.shape)
        slack_px = _SILHOUETTE_BLUR * max(self.canvas.shape) if self.reference.finder else 0
        spans = covered_spans(to_image, subject.shape, image, inset_px=-1 - slack_px)
        share = np.count_nonzero(subject & ~span_mask(spans, subject.shape[1])) / size
        far = math.hypot(pose.shift_x_px, pose.shift_y_px) > _FAR * max(self.canvas.shape)
        far = far or self.reference.finder is not None
        if self.reference.aligner and share > (_MOST_CUT_OFF if far else _MOST_UNSEEN):
            return f"{share:.0%} of {what} has moved out of the frame"
        return None


def _trust(seen: np.ndarray) -> np.ndarray:
    cells = (seen.shape[0] // 8, seen.shape[1] // 8)
    share = shrink(seen.view(np.uint8) * np.uint8(255), cells) / np.float32(255)
    # The seam of a filled area reaches into the features of the cells beside it.
    return np.square(np.minimum(share, cv2.GaussianBlur(share, (3, 3), 0)))
