"""A continuous path of images from one crop to another.

Fading one picture into another shows two defects at once. Here both are first turned and stretched
onto one ellipse, so that a single defect changes shape, and contrast is kept all the way.
"""

import math
from dataclasses import dataclass

import numpy as np

from .gallery import to_bytes
from .layers import Layers, Pose, rotation


@dataclass(frozen=True)
class Pace:
    """Exponents on the position: above 1 a property changes late, below 1 early."""

    pose: float = 1.0
    structure: float = 1.0
    grain: float = 1.0
    tone: float = 1.0


@dataclass(frozen=True, eq=False)
class Morph:
    start: Layers
    end: Layers
    pace: Pace = Pace()

    def at(self, position: float) -> np.ndarray:
        """The uint8 image at `position`, from 0 (the first crop) to 1 (the second)."""
        pose, maps = self._pose(position**self.pace.pose)
        ends = (self.start, self.end)
        one, other = (end.structure_at(to, pose.shape) for end, to in zip(ends, maps, strict=True))
        means = one.mean(axis=(0, 1)), other.mean(axis=(0, 1))
        tone, grain = position**self.pace.tone, position**self.pace.grain
        # Steep in the middle, so that one crop's structure leads for most of the way.
        share = position**self.pace.structure
        share = share**3 / (share**3 + (1 - share) ** 3)
        return to_bytes(
            (1 - tone) * means[0]
            + tone * means[1]
            + _mix(one - means[0], other - means[1], share, tone)
            + _mix(self.start.grain_at(pose.shape), self.end.grain_at(pose.shape), grain, grain)
        )

    def _pose(self, share: float) -> tuple[Pose, list[np.ndarray]]:
        """The pose in between, and the maps from its pixels to each crop's."""
        poses = self.start.pose, self.end.pose
        turn = (poses[1].angle - poses[0].angle + math.pi / 2) % math.pi - math.pi / 2
        # A round defect has no direction worth following.
        turn *= min(1, (min(pose.log_elongation for pose in poses) / 0.7) ** 2)
        angles = share * turn, (share - 1) * turn
        first, second = (
            Pose(pose.size_px, pose.centre, rotation(angle) @ pose.log_axes @ rotation(-angle))
            for pose, angle in zip(poses, angles, strict=True)
        )
        between = Pose.from_vector((1 - share) * first.to_vector() + share * second.to_vector())
        return between, [
            pose.placement() @ np.linalg.inv(between.placement(angle))
            for pose, angle in zip(poses, angles, strict=True)
        ]


def _mix(one: np.ndarray, other: np.ndarray, share: float, contrast_share: float) -> np.ndarray:
    """Blend two patterns about zero, without the loss of contrast that averaging brings."""
    first, second = _contrast(one), _contrast(other)
    blend = one * ((1 - share) / first) + other * (share / second)
    wanted = first ** (1 - contrast_share) * second**contrast_share
    return blend * (wanted / max(_contrast(blend), 0.5))


def _contrast(pattern: np.ndarray) -> float:
    return math.sqrt(float(np.vdot(pattern, pattern)) / pattern.size) + 1e-4
