"""Pictures for people: an image with its heat, its boxes and its verdict."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from ..detection.records import Inspection, Region, Verdict
from .decoding import white_level
from .lettering import Colour, paste, text_plate

# Blue against orange stays distinct with every common kind of colour blindness.
BLUE: Colour = (0, 94, 170)
ORANGE: Colour = (255, 150, 0)
TEAL: Colour = (110, 235, 215)
"""For allowed defects. It is much lighter than the other two."""
BLACK: Colour = (0, 0, 0)
WHITE: Colour = (255, 255, 255)

_STEPS_PER_LIMIT = 80
_HEAT_SCALE = np.array(
    [  # heat, red, green, blue, opacity
        (0.5, 30, 90, 255, 0.0),
        (0.99, 30, 150, 255, 0.45),
        (1.0, 255, 100, 0, 0.5),
        (3.0, 255, 235, 40, 0.6),
    ]
)
_MAX_CAPTIONS = 12
# Spikes must not set the range, and a dent below it or a burr above it needs greys of its own.
_RANGE_PERCENTILES, _RANGE_GREYS = (0.5, 99.5), (40, 225)
_RANGE_SAMPLES = 1 << 16


def to_display(image: np.ndarray) -> np.ndarray:
    """A new uint8 RGB array.

    16-bit data is shown at the least of 8 to 16 bits that holds it. Floats, and 16-bit data in a
    narrow band far from zero, are spread from dark to light grey. NaN, for no data, is black.
    """
    image = _to_8_bits(image)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image.copy()


def _to_8_bits(image: np.ndarray) -> np.ndarray:
    if image.dtype == np.uint8:
        return image
    step = max(1, math.isqrt(image.size // _RANGE_SAMPLES))
    values, counts = image[::step, ::step], image.dtype == np.uint16
    # In a height map of counts, zero stands for no data.
    values = values[values > 0 if counts else np.isfinite(values)].astype(np.float64)
    low, high = np.percentile(values, _RANGE_PERCENTILES) if values.size else (0.0, 0.0)
    if counts:
        white = white_level(int(image.max()))
        if white == 255 or not high - low < white / 8 < low:
            return cv2.convertScaleAbs(image, alpha=255 / white)
    if high == low and values.size:
        low, high = values.min(), values.max()
    dark, light = _RANGE_GREYS
    with np.errstate(over="ignore", invalid="ignore"):
        levels = image.astype(np.float32) - np.float32((low + high) / 2)
        levels *= np.float32((light - dark) / (high - low or 1))
        levels += (dark + light) / 2
    return np.nan_to_num(levels.clip(0, 255), copy=False).astype(np.uint8)


def draw_overlay(
    image: np.ndarray,
    heat: np.ndarray | None,
    inspection: Inspection,
    *,
    max_side_px: int | None = None,
) -> np.ndarray:
    """uint8 RGB of the image's size, or shrunk to `max_side_px`.

    `heat` is (H, W) with 1.0 at the limit. Its scale is fixed: clear up to 0.5, blue up to the
    limit, then orange, and yellow from three times the limit.
    """
    scale = min(1.0, max_side_px / max(image.shape[:2])) if max_side_px else 1.0
    picture = draw_heat(image, heat, scale=scale)
    size_px = max(10, round(math.sqrt(picture.shape[0] * picture.shape[1]) / 42))
    regions = (*inspection.regions, *inspection.allowed)
    inks = [ORANGE] * len(inspection.regions) + [TEAL] * len(inspection.allowed)
    boxes = [_box(region, scale, gap_px=max(2, size_px // 6)) for region in regions]
    for box, ink in zip(boxes[::-1], inks[::-1], strict=True):
        for colour, extra in ((BLACK, 2), (ink, 0)):
            cv2.rectangle(picture, box, colour, max(1, size_px // 14) + extra)
    taken = [_draw_verdict(picture, inspection, size_px, avoid=boxes)]
    for region, box, ink in zip(regions[:_MAX_CAPTIONS], boxes, inks, strict=False):
        lead = "allowed" if ink is TEAL else f"{region.score:.2f}"
        text = " ".join(filter(None, (lead, region.type, region.length_text)))
        _draw_caption(picture, text, ink, box, max(10, round(0.8 * size_px)), taken)
    return picture


def draw_heat(image: np.ndarray, heat: np.ndarray | None, *, scale: float = 1.0) -> np.ndarray:
    """uint8 RGB: the image, resized by `scale`, under its heat alone."""
    picture = to_display(resize_image(_to_8_bits(image), scale))
    if heat is None:
        return picture
    # The offset turns rounding into rounding down, so that orange starts at the limit itself.
    steps = cv2.convertScaleAbs(np.clip(heat, 0.25, 4), alpha=_STEPS_PER_LIMIT, beta=-0.499)
    steps = resize_peaks(steps, scale)
    levels = np.arange(256) / _STEPS_PER_LIMIT
    *colour, opacity = (np.interp(levels, _HEAT_SCALE[:, 0], row) for row in _HEAT_SCALE.T[1:])
    kept = np.repeat(255 * (1 - opacity), 3).round().astype(np.uint8).reshape(256, 1, 3)
    added = (np.transpose(colour) * opacity[:, None]).round().astype(np.uint8).reshape(256, 1, 3)
    steps = cv2.cvtColor(steps, cv2.COLOR_GRAY2RGB)
    cv2.multiply(picture, cv2.LUT(steps, kept), dst=picture, scale=1 / 255)
    return cv2.add(picture, cv2.LUT(steps, added), dst=picture)


def resize_image(image: np.ndarray, scale: float) -> np.ndarray:
    """Averaged when shrunk, and in plain pixels when enlarged."""
    if scale == 1:
        return image
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_NEAREST_EXACT
    return cv2.resize(image, _scaled_size(image, scale), interpolation=method)


def resize_peaks(values: np.ndarray, scale: float) -> np.ndarray:
    """Resize a uint8 map by its maxima, so that a defect of one pixel stays in a thumbnail."""
    if scale == 1:
        return values
    if scale < 1:
        side = math.ceil(1 / scale) + 1 | 1
        values = cv2.dilate(values, np.ones((side, side), np.uint8))
    return cv2.resize(values, _scaled_size(values, scale), interpolation=cv2.INTER_NEAREST_EXACT)


def _scaled_size(image: np.ndarray, scale: float) -> tuple[int, int]:
    return max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))


def _box(region: Region, scale: float, *, gap_px: int) -> Sequence[int]:
    """x, y, width and height, a little outside the region so as to hide none of it."""
    x, y = int(region.x * scale) - gap_px, int(region.y * scale) - gap_px
    width, height = (math.ceil(side * scale) + 2 * gap_px for side in (region.width, region.height))
    return x, y, width, height


def _overlap(a: Sequence[int], b: Sequence[int]) -> bool:
    return all(a[i] < b[i] + b[i + 2] and b[i] < a[i] + a[i + 2] for i in (0, 1))


def _draw_verdict(
    picture: np.ndarray, inspection: Inspection, size_px: int, *, avoid: Sequence[Sequence[int]]
) -> Sequence[int]:
    """Write the verdict in the corner where it covers the fewest boxes; return its own box."""
    text = f"{inspection.verdict.upper()} {inspection.score:.2f}"
    if inspection.grade:
        text += f", grade {inspection.grade}"
    if inspection.reason:
        text += f": {inspection.reason}"
    ink, paper = (WHITE, BLUE) if inspection.verdict == Verdict.PASS else (BLACK, ORANGE)
    rows, columns = picture.shape[:2]
    plate = text_plate(
        text, size_px=size_px, ink=ink, paper=paper, max_width_px=columns, max_lines=4
    )
    height, width = plate.shape[:2]
    corners = [
        (x, y, width, height) for y in (0, max(0, rows - height)) for x in (0, columns - width)
    ]
    corner = min(corners, key=lambda corner: sum(_overlap(corner, box) for box in avoid))
    paste(picture, plate, *corner[:2])
    return corner


def _draw_caption(
    picture: np.ndarray,
    text: str,
    ink: Colour,
    box: Sequence[int],
    size_px: int,
    taken: list[Sequence[int]],
) -> None:
    """Write a region's caption above or below its box, if other text leaves room."""
    rows, columns = picture.shape[:2]
    plate = text_plate(text, size_px=size_px, ink=ink, paper=BLACK, max_width_px=columns)
    height, width = plate.shape[:2]
    x = max(0, min(box[0], columns - width))
    for y in (box[1] - height - 2, box[1] + box[3] + 2, box[1] + box[3] - height - 4):
        place = (x, y, width, height)
        if 0 <= y <= rows - height and not any(_overlap(place, other) for other in taken):
            paste(picture, plate, x, y)
            taken.append(place)
            return
