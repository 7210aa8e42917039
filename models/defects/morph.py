"""A continuous path of images from one crop to another.

Fading one picture into another shows two defects at once. Here both are first turned and stretched
onto one ellipse, and for most of the way only one of them is shown: a single defect changes its
shape, level and grain.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from .gallery import to_bytes
from .layers import Ellipse, Layers, rotation, warp

_HANDOVER_WIDTH = 0.3


@dataclass(frozen=True)
class Schedule:
    """When each property changes along the path: early below 0, late above 0."""

    pose: float = 0.0
    structure: float = 0.0
    grain: float = 0.0
    tone: float = 0.0


@dataclass(frozen=True, eq=False)
class Morph:
    start: Layers
    end: Layers
    pace: Schedule = Schedule()
    light_angle: float = 1.25 * math.pi
    """Towards the side of a defect that is bright while the other is still dark."""

    def at(self, position: float) -> np.ndarray:
        """The uint8 image at `position`, from 0 (the first crop) to 1 (the second)."""
        tone, grain = _paced(position, self.pace.tone), _paced(position, self.pace.grain)
        pose, maps = self._pose(_paced(position, self.pace.pose))
        # A lone defect takes on the other's level within its own outline, so that dark can turn
        # bright without showing two outlines.
        step = (self.end.level - self.start.level) * min(self.start.isolation, self.end.isolation)
        turned = tone
        if np.vdot(self.start.level, self.end.level) < 0:
            # Turning all at once, it would vanish halfway, just where the boundary lies.
            turned = tone + min(tone, 1 - tone) * np.sign(step.sum()) * self._slope(pose)
        one, other = (
            layers.structure_at(to_source, pose.shape)
            + warp(layers.cover, to_source, pose.shape, cv2.BORDER_CONSTANT) * (share * step)
            for layers, to_source, share in zip(
                (self.start, self.end), maps, (turned, turned - 1), strict=True
            )
        )
        means = one.mean(axis=(0, 1)), other.mean(axis=(0, 1))
        return to_bytes(
            (1 - tone) * means[0]
            + tone * means[1]
            + _mix(one - means[0], other - means[1], self.handover(position), tone)
            + _mix(self.start.grain_at(pose.shape), self.end.grain_at(pose.shape), grain, grain)
        )

    def handover(self, position: float) -> float:
        """The second crop's share of the structure: 0 or 1 for all but a short stretch."""
        middle = 0.5 + (1 - _HANDOVER_WIDTH) / 2 * math.tanh(self.pace.structure)
        return min(max(0.5 + (position - middle) / _HANDOVER_WIDTH, 0), 1)

    def _slope(self, pose: Ellipse) -> np.ndarray:
        """(H, W, 1): from -1 on the defect's far side to 1 on the side of the light."""
        light = np.array([math.cos(self.light_angle), math.sin(self.light_angle), 0])
        across, down, offset = light @ np.linalg.inv(pose.placement())
        y, x = np.ogrid[: pose.shape[0], : pose.shape[1]]
        return np.tanh(across * x + down * y + offset, dtype=np.float32)[..., None]

    def _pose(self, share: float) -> tuple[Ellipse, list[np.ndarray]]:
        """The pose in between, and the maps from its pixels to each crop's."""
        poses = self.start.pose, self.end.pose
        turn = (poses[1].angle - poses[0].angle + math.pi / 2) % math.pi - math.pi / 2
        # A round defect has no direction worth following.
        turn *= min(1, (min(pose.log_elongation for pose in poses) / 0.7) ** 2)
        angles = share * turn, (share - 1) * turn
        first, second = (
            Ellipse(pose.size_px, pose.centre, rotation(angle) @ pose.log_axes @ rotation(-angle))
            for pose, angle in zip(poses, angles, strict=True)
        )
        between = Ellipse.from_vector((1 - share) * first.to_vector() + share * second.to_vector())
        return between, [
            pose.placement() @ np.linalg.inv(between.placement(angle))
            for pose, angle in zip(poses, angles, strict=True)
        ]


def _paced(position: float, pace: float) -> float:
    return position / (position + (1 - position) * math.exp(1.5 * pace))


def _mix(one: np.ndarray, other: np.ndarray, share: float, contrast_share: float) -> np.ndarray:
    """Blend two patterns about zero, without the loss of contrast that averaging brings."""
    first, second = _contrast(one), _contrast(other)
    blend = one * ((1 - share) / first) + other * (share / second)
    wanted = first ** (1 - contrast_share) * second**contrast_share
    return blend * (wanted / max(_contrast(blend), 0.5))


def _contrast(pattern: np.ndarray) -> float:
    return math.sqrt(float(np.vdot(pattern, pattern)) / pattern.size) + 1e-4
