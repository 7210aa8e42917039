"""Seeded photographs of a simulated machined part, with defects and their masks."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import NormalDist

import cv2
import numpy as np

from ...errors import UsageError
from ..decoding import encode_image
from .defects import STAMPS, smooth_noise
from .plate import paint_nominal_plate

DEFECT_TYPES = tuple(STAMPS)

_MIN_SIDE_PX = 32
_FAINTEST, _STRONGEST = 3.0, 80.0  # a defect's contrast in grey levels
_READ_NOISE_VARIANCE, _SHOT_NOISE_VARIANCE = 0.6, 0.02  # 1.8 grey levels on the metal
_FIELD_CELLS = 96


@dataclass(frozen=True)
class Conditions:
    """The light and pose of one shot. The defaults are the nominal ones."""

    exposure: float = 1.0
    light_tilt_x: float = 0.0
    """0.1 makes the right edge 10% brighter than the centre, and the left edge 10% darker."""
    light_tilt_y: float = 0.0
    """The same from top to bottom."""
    shift_x_px: float = 0.0
    shift_y_px: float = 0.0
    turn_deg: float = 0.0
    """Clockwise, about the centre of the frame."""


@dataclass(frozen=True)
class Shot:
    image: np.ndarray
    """uint8 (H, W)."""
    mask: np.ndarray
    """bool (H, W); all false for a good part."""
    defect: str | None
    conditions: Conditions


class SimulatedPart:
    """One design of part under one camera. `shape` is the frame's (height, width)."""

    def __init__(self, shape: tuple[int, int] = (2050, 2448), seed: int = 0) -> None:
        height, width = shape
        if min(shape) < _MIN_SIDE_PX:
            raise UsageError(
                f"a simulated image is at least {_MIN_SIDE_PX} pixels a side, not {width}×{height}"
            )
        self.shape = (height, width)
        self.seed = seed
        side_px = min(shape)
        # Room for shifts of 2% of the width and turns of 3°; beyond it the fixture is mirrored.
        self._margin_x = math.ceil(0.021 * width + 0.027 * height) + 2
        self._margin_y = math.ceil(0.048 * width) + 2
        self._plate = paint_nominal_plate(
            (height + 2 * self._margin_y, width + 2 * self._margin_x),
            side_px=side_px,
            aspect=(height / side_px, width / side_px),
            rng=np.random.default_rng(seed),
        )

    def render(
        self,
        index: int,
        defect: str | None = None,
        conditions: Conditions | None = None,
        *,
        strength: float | None = None,
    ) -> Shot:
        """Photograph part number `index`. The same arguments always give the same picture.

        `conditions` and the defect's `strength`, from 0 (3 grey levels) to 1 (80), are drawn
        at random unless given. Adding a defect changes nothing else in the picture.
        """
        if defect is not None and defect not in STAMPS:
            raise UsageError(f"no simulated defect {defect!r}; there are {', '.join(STAMPS)}")
        setting, surface, sensor, flaw = np.random.default_rng([self.seed, index, 1]).spawn(4)
        conditions = conditions or self._draw_conditions(setting)
        part = self._draw_surface(surface)
        mask = np.zeros(self.shape, np.bool_)
        if defect is not None:
            planted = self._plant(part, defect, strength, flaw)
            mask = self._into_frame(planted, conditions) > 127
        image = self._into_frame(part, conditions)
        del part
        image *= self._light(conditions)
        return Shot(_expose(image, sensor), mask, defect, conditions)

    def _draw_conditions(self, rng: np.random.Generator) -> Conditions:
        shift_px = 0.004 * min(self.shape)
        return Conditions(
            exposure=rng.uniform(0.88, 1.12),
            light_tilt_x=rng.uniform(-0.06, 0.06),
            light_tilt_y=rng.uniform(-0.06, 0.06),
            shift_x_px=rng.uniform(-shift_px, shift_px),
            shift_y_px=rng.uniform(-shift_px, shift_px),
            turn_deg=rng.uniform(-0.3, 0.3),
        )

    def _draw_surface(self, rng: np.random.Generator) -> np.ndarray:
        """The plate with this part's own tool wear and faint mottling, as float32."""
        size = self._plate.grey.shape[::-1]
        cells = (_FIELD_CELLS, _FIELD_CELLS)
        part = cv2.resize(smooth_noise(cells, 7, rng) * (1.3 / 16), size)
        part *= self._plate.wear
        part += self._plate.grey
        mottling = 0.007 * smooth_noise(cells, 6, rng) + 0.004 * smooth_noise(cells, 32, rng)
        part *= cv2.resize(1 + mottling, size)
        return part

    def _plant(
        self, part: np.ndarray, defect: str, strength: float | None, rng: np.random.Generator
    ) -> np.ndarray:
        """Paint a defect on the part; return its cover over the whole plate, from 0 to 255."""
        rng = rng.spawn(len(STAMPS))[DEFECT_TYPES.index(defect)]
        drawn = rng.uniform()
        strength = drawn if strength is None else strength
        stamp = STAMPS[defect](min(self.shape), rng)
        size = len(stamp.cover)
        face, best_share, window = self._plate.face, -1.0, np.s_[:size, :size]
        for _ in range(200):
            top, left = (int(rng.integers(side - size + 1)) for side in face.shape)
            candidate = np.s_[top : top + size, left : left + size]
            share = np.average(face[candidate], weights=stamp.cover)
            if share > best_share:
                best_share, window = share, candidate
            if share > 0.9:
                break
        cover, under = stamp.cover * face[window], part[window]
        tool_marks = under - cv2.GaussianBlur(under, (0, 0), max(1, 0.002 * min(self.shape)))
        contrast = _FAINTEST + strength * (_STRONGEST - _FAINTEST)
        wiped = stamp.smoothing * min(1, 2 * strength)
        under += cover * (contrast * stamp.shading - wiped * tool_marks)
        planted = np.zeros(face.shape, np.uint8)
        planted[window] = 255 * cover
        return planted

    def _into_frame(self, plate: np.ndarray, conditions: Conditions) -> np.ndarray:
        centre = ((plate.shape[1] - 1) / 2, (plate.shape[0] - 1) / 2)
        matrix = cv2.getRotationMatrix2D(centre, -conditions.turn_deg, 1)
        matrix[0, 2] += conditions.shift_x_px - self._margin_x
        matrix[1, 2] += conditions.shift_y_px - self._margin_y
        return cv2.warpAffine(plate, matrix, self.shape[::-1], borderMode=cv2.BORDER_REFLECT)

    def _light(self, conditions: Conditions) -> np.ndarray:
        """The gain at each pixel: exposure, a tilt and the lens's vignetting."""
        y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in self.shape)
        down = conditions.exposure * (1 + conditions.light_tilt_y * y - 0.05 * y**2)
        return np.outer(down, 1 + conditions.light_tilt_x * x - 0.05 * x**2)


@cache
def _normal_quantiles() -> np.ndarray:
    quantile = NormalDist().inv_cdf
    return np.array([quantile((step + 0.5) / 65536) for step in range(65536)], np.float32)


def _expose(light: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What an 8-bit sensor records, with shot and read noise."""
    image = np.empty(light.shape, np.uint8)
    # A strip at a time stays in the cache, and a table is quicker than drawing normal values.
    for top in range(0, len(light), 32):
        strip = np.maximum(light[top : top + 32], 0)
        noise = _normal_quantiles().take(rng.integers(65536, size=strip.shape, dtype=np.uint16))
        noise *= np.sqrt(_READ_NOISE_VARIANCE + _SHOT_NOISE_VARIANCE * strip)
        image[top : top + 32] = np.clip(strip + noise + 0.5, 0, 255)
    return image


def write_dataset(
    folder: Path,
    *,
    shape: tuple[int, int] = (2050, 2448),
    seed: int = 0,
    train: int = 40,
    good: int = 10,
    per_type: int = 5,
    strength: float | None = None,
) -> None:
    """Write PNG files in the MVTec layout, each of a different part.

    There are `train` good parts to train on, then `good` more and `per_type` of each defect
    to test on.
    """
    part = SimulatedPart(shape, seed)
    groups = [("train/good", None, train), ("test/good", None, good)]
    groups += [(f"test/{defect}", defect, per_type) for defect in DEFECT_TYPES]
    first = 0
    for group, defect, count in groups:
        for number in range(count):
            shot = part.render(first + number, defect, strength=strength)
            _write(Path(folder, group, f"{number:03}.png"), shot.image)
            if defect is not None:
                _write(Path(folder, "ground_truth", defect, f"{number:03}_mask.png"), shot.mask)
        first += count


def _write(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(image))
