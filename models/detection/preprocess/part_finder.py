"""Finding the part anywhere in the frame and at any angle, closely enough for the aligner."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ..grids import enlargement, inverse, resample, shrink, to_grey, translation
from ..stored import stored
from .alignment import Aligner, Fix
from .silhouettes import Silhouettes

_TEMPLATE_PX = 36
_ANGLES = 36
_TRIED = 4
_SLACK_PX = 5
"""On the template's scale: how far a shadow or a broken piece may move a silhouette's centre."""
_LOST = 0.1
"""Below a good match: the silhouette may have misled, so the whole frame is searched."""
_CLEARLY_BETTER = 0.6
"""Of the misfit. A nearly symmetric part fits about as well turned, but is then lit wrongly."""
_LEAST_PIECE = 0.2
"""Of the part's area. Anything smaller that lies beside it is a crumb."""


@stored("part finder", "template step_px centre area in_tray turns_freely most_objects")
@dataclass(frozen=True)
class PartFinder:
    template: np.ndarray
    """A square around the canvas's centre: grey less its mean on the part, and zero elsewhere."""
    step_px: float
    """Frame pixels between two of the template's."""
    centre: tuple[float, float]
    """Of the part's silhouette, from the canvas's centre."""
    area: float
    """Of that silhouette, as a share of the frame."""
    in_tray: bool
    turns_freely: bool = False
    most_objects: float = math.inf
    """The area, in parts, that the objects in a frame may have between them."""

    @classmethod
    def fit(cls, canvas: np.ndarray, part: np.ndarray, area: float, in_tray: bool) -> "PartFinder":
        """From a picture of the canvas, and the part's silhouette on it."""
        step_px = max(max(part.shape) / _TEMPLATE_PX, 1.0)
        square = (math.ceil(math.hypot(*part.shape) / step_px),) * 2
        to_canvas, box = Fix(scale=step_px).matrix(square, part.shape), (round(step_px) | 1,) * 2
        grey = resample(cv2.blur(to_grey(canvas).astype(np.float32), box), to_canvas, square)
        near = resample(cv2.blur(part.astype(np.float32), box), to_canvas, square, beyond=0)
        near = cv2.dilate(near, np.ones((3, 3), np.uint8)) > 0.1
        template = (grey - grey[near].mean()) * near
        y, x = np.mean(np.nonzero(part), axis=1) - (np.array(part.shape) - 1) / 2
        return cls(template, step_px, (float(x), float(y)), area, in_tray)

    def refitted(self, canvas: np.ndarray, part: np.ndarray) -> "PartFinder":
        fitted = self.fit(canvas, part, self.area, self.in_tray)
        return replace(fitted, turns_freely=self.turns_freely)

    def locate(
        self, levels: list[np.ndarray], aligner: Aligner, good_match: float, usual_turn: float
    ) -> tuple[Fix, float]:
        """Where the part is in a `pyramid`, and the area of all objects in it, in parts."""
        frame = levels[0].shape
        seen = Silhouettes.of(levels[min(2, len(levels) - 1)], frame, in_tray=self.in_tray)
        sizes = seen.areas / self.area
        objects = float(sizes[sizes > _LEAST_PIECE].sum())
        greys = [to_grey(level) for level in levels]
        middle = (np.array(frame[1::-1]) - 1) / 2
        centre = seen.centres[np.argmin(np.abs(np.log(sizes)))] if len(sizes) else middle
        cos, sin = math.cos(usual_turn), math.sin(usual_turn)
        x, y = centre - middle - np.array([[cos, -sin], [sin, cos]]) @ self.centre
        shape = (max(round(frame[0] / self.step_px), 1), max(round(frame[1] / self.step_px), 1))
        thumbnail = shrink(greys[min(int(math.log2(self.step_px)), len(greys) - 1)], shape)
        to_frame = enlargement(frame[1] / shape[1], frame[0] / shape[0])

        def refined(start: Fix) -> Fix:
            # The aligner's patches alone would take a screw's tip for its head.
            fix = aligner.coarse(greys, start)
            matrix = replace(fix, scale=fix.scale * self.step_px).matrix(self.template.shape, frame)
            there = resample(thumbnail, inverse(to_frame) @ matrix, self.template.shape)
            return replace(fix, match=(fix.match + self._likeness(there)) / 2)

        best = refined(Fix(x, y, usual_turn))
        for near, enough in ((centre, good_match), (None, good_match - _LOST)):
            free = self.turns_freely and near is not None
            if free or best.match < enough:
                starts = self._search(thumbnail, to_frame, frame, near)
                other = max(map(refined, starts), key=lambda fix: fix.match)
                if 1 - other.match < (1 if free else _CLEARLY_BETTER) * (1 - best.match):
                    best = other
        return aligner.fine(greys, best), objects

    def _likeness(self, seen: np.ndarray) -> float:
        """The correlation of a picture with the template, on the part."""
        inside = self.template != 0
        values, wanted = seen[inside] - seen[inside].mean(), self.template[inside]
        return float(values @ wanted / (np.linalg.norm(values) * np.linalg.norm(wanted) + 1e-6))

    def _search(
        self,
        thumbnail: np.ndarray,
        to_frame: np.ndarray,
        frame: tuple[int, ...],
        near: np.ndarray | None,
    ) -> list[Fix]:
        """The best poses of the template with its centre `near` a point, or else anywhere."""
        side, corner, reach = len(self.template), np.zeros(2), np.array(thumbnail.shape)
        if near is not None:
            slack = _SLACK_PX + math.ceil(math.hypot(*self.centre) / self.step_px)
            corner, reach = np.rint(near / self.step_px) - slack, np.full(2, 2 * slack + 1)
        to_thumbnail = translation(*(corner - (side - 1) / 2))
        window = resample(thumbnail, to_thumbnail, (reach + side - 1).tolist())
        found = []
        for number, template in enumerate(self._turned):
            likeness = cv2.matchTemplate(window, template, cv2.TM_CCORR)
            _, best, _, place = cv2.minMaxLoc(likeness)
            x, y, _ = to_frame @ (*(corner + place), 1)
            turn = 2 * math.pi * number / _ANGLES
            found.append(Fix(x - (frame[1] - 1) / 2, y - (frame[0] - 1) / 2, turn, match=best))
        matches = np.array([each.match for each in found])
        peaks = np.flatnonzero(matches >= np.maximum(np.roll(matches, 1), np.roll(matches, -1)))
        return [found[n] for n in peaks[np.argsort(-matches[peaks], kind="stable")][:_TRIED]]

    @cached_property
    def _turned(self) -> list[np.ndarray]:
        side = len(self.template)
        turns = (
            cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, -360 * number / _ANGLES, 1)
            for number in range(_ANGLES)
        )
        return [cv2.warpAffine(self.template, turn, (side, side)) for turn in turns]
