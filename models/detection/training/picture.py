"""A picture of what a recipe takes for the part, and of the test defects that it finds."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...imaging.decoding import encode_image
from ...imaging.lettering import paste, text_plate
from ..grids import enlargement, inverse, resample, shrink
from .self_test import TestDefect
from .simulated_defects import TESTING
from .training_set import TrainingSet

_CELL_PX = 96
_GAP_PX = 8
_TITLE_PX = 28
_COLUMNS = 6
_PAPER, _INK = (255, 255, 255), (30, 30, 30)
_FOUND, _MISSED, _OUTLINE = (20, 120, 60), (190, 30, 30), (0, 170, 255)


def draw_self_test(good: TrainingSet, defects: Sequence[TestDefect]) -> np.ndarray:
    """The bytes of a JPEG file."""
    row_px, step_px = _CELL_PX + _TITLE_PX + _GAP_PX, _CELL_PX + _GAP_PX
    height = len(TESTING) * row_px
    left = height + 2 * _GAP_PX
    sheet = np.full((height, left + _COLUMNS * step_px, 3), _PAPER, np.uint8)
    _write(sheet, "What is inspected, inside the blue line", _GAP_PX, 0)
    paste(sheet, _inspected(good, height - _TITLE_PX - _GAP_PX), _GAP_PX, _TITLE_PX)
    for row, kind in enumerate(TESTING):
        own = sorted((each for each in defects if each.kind == kind), key=lambda each: each.heat)
        found = sum(each.heat >= 1 for each in own)
        _write(sheet, f"Simulated {kind}: {found} of {len(own)} found", left, row * row_px)
        shown = np.linspace(0, len(own) - 1, min(_COLUMNS, len(own))).round().astype(int)
        for column, at in enumerate(shown):
            paste(sheet, _cell(own[at]), left + column * step_px, row * row_px + _TITLE_PX)
    return np.frombuffer(encode_image(sheet, ".jpg"), np.uint8)


def _inspected(good: TrainingSet, side_px: int) -> np.ndarray:
    image, pixels = good.prepared(good.numbers[0]), good.pixels(good.numbers[0])
    scale = side_px / max(pixels.shape[:2])
    shape = (max(round(pixels.shape[0] * scale), 1), max(round(pixels.shape[1] * scale), 1))
    picture, canvas = _rgb(shrink(pixels, shape) / image.white), image.canvas
    to_photo = image.to_image @ image.matrix @ canvas.from_grid(canvas.small_shape)
    to_small = inverse(to_photo) @ enlargement(1 / scale, 1 / scale)
    inside = resample(canvas.inspected_on(canvas.small_shape), to_small, shape, beyond=0) > 0.5
    picture[~inside] //= 2
    outlines = cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(picture, outlines, -1, _OUTLINE, 2, cv2.LINE_AA)


def _cell(defect: TestDefect) -> np.ndarray:
    cell = _rgb(cv2.resize(defect.crop, (_CELL_PX, _CELL_PX), interpolation=cv2.INTER_AREA))
    word, colour = ("found", _FOUND) if defect.heat >= 1 else ("missed", _MISSED)
    cv2.rectangle(cell, (0, 0), (_CELL_PX - 1, _CELL_PX - 1), colour, 3)
    plate = text_plate(word, size_px=11, ink=_PAPER, paper=colour, max_width_px=_CELL_PX)
    paste(cell, plate, 0, _CELL_PX - len(plate))
    return cell


def _rgb(picture: np.ndarray) -> np.ndarray:
    levels = cv2.convertScaleAbs(picture, alpha=255)
    return levels if levels.ndim == 3 else cv2.cvtColor(levels, cv2.COLOR_GRAY2RGB)


def _write(sheet: np.ndarray, text: str, x: int, y: int) -> None:
    plate = text_plate(text, size_px=15, ink=_INK, paper=_PAPER, max_width_px=sheet.shape[1] - x)
    paste(sheet, plate, x, y + 4)
