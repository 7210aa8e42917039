"""The picture that all simulated parts share: a milled plate with a turned boss, on a fixture.

Lengths are in halves of the frame's shorter side, from its centre, with y downwards.
"""

from dataclasses import dataclass

import cv2
import numpy as np

_STRIP_PIXELS = 1 << 18  # painted a strip at a time, so that scratch arrays stay small
_LIGHT_X, _LIGHT_Y = -0.6, -0.8
_BOSS_X, _BOSS_RADIUS, _BORE_RADIUS = -0.16, 0.56, 0.19
_SAMPLES_PER_PX = 4


@dataclass(frozen=True)
class NominalPlate:
    """Arrays of one shape, which is the frame's plus a margin on every side."""

    grey: np.ndarray
    """uint8: the nominal part under nominal light."""
    wear: np.ndarray
    """int8, in sixteenths of a grey level: tool marks whose depth differs between parts."""
    face: np.ndarray
    """bool: the flat metal on which defects occur."""


def paint_nominal_plate(
    shape: tuple[int, int], *, side_px: int, aspect: tuple[float, float], rng: np.random.Generator
) -> NominalPlate:
    """Paint `shape` pixels around a frame whose shorter side is `side_px`.

    `aspect` is the frame's (height, width) as multiples of that side.
    """
    plate = NominalPlate(
        np.empty(shape, np.uint8), np.empty(shape, np.int8), np.empty(shape, np.bool_)
    )
    pixel = 2 / side_px
    ys, xs = (((np.arange(n) - (n - 1) / 2) * pixel).astype(np.float32) for n in shape)
    half_height, half_width = aspect[0] - 0.15, aspect[1] - 0.14
    marks = _ToolMarks(pixel, rng)
    rows = max(1, _STRIP_PIXELS // shape[1])
    for top in range(0, shape[0], rows):
        strip = _Strip(xs, ys[top : top + rows], pixel)
        strip.paint_fixture(half_width, half_height)
        strip.paint_plate(half_width, half_height, marks)
        strip.paint_boss(marks)
        strip.paint_holes(half_width, half_height)
        grain = rng.standard_normal(strip.grey.shape, dtype=np.float32)
        plate.grey[top : top + rows] = np.clip(strip.grey * (1 + 0.02 * grain), 0, 255)
        plate.wear[top : top + rows] = np.clip(16 * strip.wear * strip.face, -127, 127)
        plate.face[top : top + rows] = strip.face
    _engrave(plate.grey, "SP-2448  C45", x=half_width - 0.86, y=half_height - 0.13, pixel=pixel)
    _engrave(plate.grey, "REV B", x=half_width - 0.66, y=0.21 - half_height, pixel=pixel)
    cv2.GaussianBlur(plate.grey, (5, 5), 0.7, dst=plate.grey)  # the lens
    return plate


class _ToolMarks:
    """Brightness across a tool's path, with unit spread and no detail finer than a pixel."""

    def __init__(self, pixel: float, rng: np.random.Generator) -> None:
        self._per_unit = _SAMPLES_PER_PX / pixel
        length = 1 << int(16 * self._per_unit).bit_length()

        def profile(width: float) -> np.ndarray:
            sigma = max(width * self._per_unit, 0.9 * _SAMPLES_PER_PX)
            response = np.exp(-2 * (np.pi * sigma * np.fft.rfftfreq(length)) ** 2)
            values = np.fft.irfft(np.fft.rfft(rng.standard_normal(length)) * response)
            return (values / values.std()).astype(np.float32)

        self._lasting = 0.85 * profile(0.0009) + 0.5 * profile(0.004)
        self._wearing = profile(0.0012)

    def lasting(self, across: np.ndarray) -> np.ndarray:
        return self._lasting.take((across * self._per_unit).astype(np.int32), mode="wrap")

    def wearing(self, across: np.ndarray) -> np.ndarray:
        return self._wearing.take((across * self._per_unit).astype(np.int32), mode="wrap")


@dataclass(frozen=True)
class _Outline:
    """A rounded rectangle, or a circle, over the window of a strip that it can affect."""

    window: tuple[slice, slice]
    x: np.ndarray
    y: np.ndarray
    distance: np.ndarray
    """From the outline; negative inside."""
    facing: np.ndarray
    """1 where the outward normal points at the light, -1 where it points away."""


class _Strip:
    """Some rows of the plate, painted from the fixture upwards."""

    def __init__(self, xs: np.ndarray, ys: np.ndarray, pixel: float) -> None:
        self._xs, self._ys, self._pixel = xs, ys, pixel
        self.grey = np.full((len(ys), len(xs)), 40, np.float32)
        self.wear = np.zeros_like(self.grey)
        self.face = np.zeros(self.grey.shape, np.bool_)

    def paint_fixture(self, half_width: float, half_height: float) -> None:
        shadow = self._outline(0.015, 0.02, 0.13, half_width, half_height)
        self.grey[shadow.window] *= 0.45 + 0.55 * np.clip(shadow.distance / 0.04 + 0.4, 0, 1)
        for x, y in (
            (-0.5, half_height + 0.06),
            (0.55, half_height + 0.06),
            (-half_width - 0.06, 0.1),
        ):
            pin = self._outline(x, y, 0.06)
            self._fill(pin, 0, 95 + 50 * pin.facing)
            self._fill(pin, 0.014, 112 + 120 * (pin.x * _LIGHT_X + pin.y * _LIGHT_Y))
        for x, y, width, height in (
            (half_width + 0.25, -0.05, 0.25, 0.24),
            (0.1, -half_height - 0.25, 0.3, 0.25),
        ):
            jaw = self._outline(x, y, 0.03, width, height)
            self._fill(jaw, 0, 66 + 34 * jaw.facing)
            self._fill(jaw, 0.012, 72)

    def paint_plate(self, half_width: float, half_height: float, marks: _ToolMarks) -> None:
        plate = self._outline(0, 0, 0.13, half_width, half_height)
        self._fill(plate, 0, 112 + 58 * plate.facing)
        # A face mill crosses the plate in overlapping passes and leaves arcs in each.
        across = (plate.y + 0.31) % 0.62 - 0.31
        arc = np.sqrt(0.35**2 - across**2)
        offset = 8 + np.round(plate.y / 0.62) * 1.7 + plate.x
        sheen = 128 + 34 * across + 5 * np.cos(1.6 * plate.x - 0.5)
        surface = sheen + 6 * marks.lasting(offset - arc) + 2 * marks.lasting(offset + arc + 3)
        self._fill(plate, 0.022, surface, wear=marks.wearing(offset - arc))

    def paint_boss(self, marks: _ToolMarks) -> None:
        boss = self._outline(_BOSS_X, 0, _BOSS_RADIUS)
        shade = np.clip(1 - boss.distance / 0.04, 0, 1) * (0.3 - 0.22 * boss.facing)
        self.grey[boss.window] *= 1 - shade
        self._fill(boss, 0, 110 + 62 * boss.facing)
        radius = boss.distance + _BOSS_RADIUS
        # Concentric grooves throw the light back along one diameter.
        squared = boss.facing**2
        sheen = 116 + 22 * squared + 24 * squared**6
        surface = sheen * (1 + 0.042 * marks.lasting(radius))
        self._fill(boss, 0.02, surface, wear=marks.wearing(radius))
        groove = np.clip((0.009 - np.abs(radius - 0.27)) / self._pixel + 0.5, 0, 1)
        self.grey[boss.window] *= 1 - groove * (0.45 + 0.2 * boss.facing * np.sign(0.27 - radius))

    def paint_holes(self, half_width: float, half_height: float) -> None:
        self._drill(self._outline(_BOSS_X, 0, _BORE_RADIUS), chamfer=0.028)
        for angle in np.radians(np.arange(15, 360, 60)).tolist():
            x, y = _BOSS_X + 0.41 * float(np.cos(angle)), 0.41 * float(np.sin(angle))
            self._drill(self._outline(x, y, 0.052), chamfer=0.013)
        for x in (0.17 - half_width, half_width - 0.17):
            for y in (0.17 - half_height, half_height - 0.17):
                counterbore = self._outline(x, y, 0.098)
                self._fill(counterbore, 0, 100 - 60 * counterbore.facing)
                self._fill(counterbore, 0.01, 84 - 16 * counterbore.facing)
                self._drill(self._outline(x, y, 0.056), chamfer=0.008)
        self._drill(self._outline(half_width - 0.26, -0.02, 0.075, 0.075, 0.3), chamfer=0.014)

    def _drill(self, hole: _Outline, *, chamfer: float) -> None:
        self._fill(hole, 0, 108 - 64 * hole.facing)
        wall = np.clip(1 + (hole.distance + chamfer) / 0.03, 0, 1)
        self._fill(hole, chamfer, 17 + wall * (12 - 14 * hole.facing))

    def _outline(
        self, x: float, y: float, radius: float, half_width: float = 0, half_height: float = 0
    ) -> _Outline:
        half_width, half_height = max(half_width, radius), max(half_height, radius)
        reach = 0.05 + self._pixel
        rows = slice(*np.searchsorted(self._ys, (y - half_height - reach, y + half_height + reach)))
        columns = slice(
            *np.searchsorted(self._xs, (x - half_width - reach, x + half_width + reach))
        )
        dx, dy = self._xs[None, columns] - x, self._ys[rows, None] - y
        out_x = dx - np.clip(dx, radius - half_width, half_width - radius)
        out_y = dy - np.clip(dy, radius - half_height, half_height - radius)
        length = np.sqrt(out_x**2 + out_y**2)
        facing = (out_x * _LIGHT_X + out_y * _LIGHT_Y) / (length + 1e-6)
        return _Outline((rows, columns), dx, dy, length - radius, facing)

    def _fill(
        self,
        outline: _Outline,
        inset: float,
        grey: np.ndarray | float,
        *,
        wear: np.ndarray | None = None,
    ) -> None:
        """Cover what lies `inset` inside the outline. Only a surface with `wear` is a face."""
        cover = np.clip(0.5 - (outline.distance + inset) / self._pixel, 0, 1)
        under = self.grey[outline.window]
        under += cover * (grey - under)
        inside = cover > 0.5
        np.copyto(self.face[outline.window], wear is not None, where=inside)
        if wear is not None:
            np.copyto(self.wear[outline.window], wear, where=inside)


def _engrave(grey: np.ndarray, text: str, *, x: float, y: float, pixel: float) -> None:
    """Cut `text` with its top left corner at (x, y): dark strokes with one bright wall."""
    large = np.zeros((128, 960), np.uint8)
    cv2.putText(large, text, (8, 100), (255,), cv2.FontFace("sans"), 112, 400)
    height, width = max(2, round(0.072 / pixel)), max(2, round(0.54 / pixel))
    cut = cv2.resize(large, (width, height), interpolation=cv2.INTER_AREA) / 255
    wall = np.roll(cut, max(1, height // 36), axis=(0, 1)) * (1 - cut)
    top, left = round(grey.shape[0] / 2 + y / pixel), round(grey.shape[1] / 2 + x / pixel)
    under = grey[top : top + height, left : left + width]
    under[:] = np.clip(under * (1 - 0.5 * cut + 0.2 * wall), 0, 255)
