"""One picture of the images that a recipe got most wrong."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..detection.records import Verdict
from ..imaging.lettering import Colour, paste, text_plate
from ..imaging.overlay import BLACK, BLUE, ORANGE, WHITE, draw_heat, resize_peaks, to_display
from .location import locate
from .measures import Explained, Measurement

_PAPER: Colour = (24, 26, 30)
_COLUMNS = 3
_PANEL_PX, _GAP_PX, _TEXT_PX, _LINE_PX = 300, 12, 15, 21
_TILE_SHAPE = (_PANEL_PX + 2 * _LINE_PX + _GAP_PX, 2 * _PANEL_PX + 4 + _GAP_PX)
_LEGEND = (
    "Left: heat, blue below the limit and orange above it. Right: a plain close-up. "
    "White outline: the labelled defect."
)


@dataclass(frozen=True)
class SheetEntry:
    name: str
    image: np.ndarray
    explanation: Explained
    defect_type: str | None
    truth: np.ndarray | None = None


def worst_misses(measurements: Sequence[Measurement], count: int = 12) -> list[int]:
    """Indices of escapes and false rejects, furthest from the limit first.

    With fewer than `count` of them, rejects for the wrong place follow, and then the closest calls.
    """

    def badness(index: int) -> tuple[bool, bool, float]:
        each = measurements[index]
        above_limit = math.log(max(each.score, 1e-9))
        return (
            each.wrong,
            each.rejected_elsewhere,
            above_limit if each.defect_type is None else -above_limit,
        )

    return sorted(range(len(measurements)), key=badness, reverse=True)[:count]


def draw_sheet(entries: Iterable[SheetEntry]) -> np.ndarray:
    """uint8 RGB. Given a generator, only one full-size image is in memory at a time."""
    tiles = list(map(_draw_tile, entries))
    columns = max(1, min(_COLUMNS, len(tiles)))
    height, width = _TILE_SHAPE
    legend = text_plate(
        _LEGEND,
        size_px=_TEXT_PX,
        ink=WHITE,
        paper=_PAPER,
        max_width_px=columns * width,
        max_lines=2,
    )
    top = len(legend) + 2 * _GAP_PX
    rows = math.ceil(len(tiles) / columns)
    sheet = np.full((top + rows * height, _GAP_PX + columns * width, 3), _PAPER, np.uint8)
    paste(sheet, legend, _GAP_PX, _GAP_PX)
    for number, tile in enumerate(tiles):
        paste(sheet, tile, _GAP_PX + number % columns * width, top + number // columns * height)
    return sheet


def _draw_tile(entry: SheetEntry) -> np.ndarray:
    tile = np.full((*_TILE_SHAPE, 3), _PAPER, np.uint8)
    inspection = entry.explanation.inspection
    passed, good = inspection.verdict == Verdict.PASS, entry.defect_type is None
    outlined = entry.truth is not None and entry.truth.any()
    if outlined and not passed and not locate(inspection, entry.truth).found:
        outcome, ink, paper = "Rejected, but not for its defect", BLACK, ORANGE
    elif passed == good:
        outcome, ink, paper = "Rightly passed" if good else "Caught", WHITE, BLUE
    else:
        outcome, ink, paper = "False reject" if good else "Escape", BLACK, ORANGE
    details = (f"score {inspection.score:.2f}", entry.defect_type, inspection.reason)
    heading = f"{outcome}: {', '.join(filter(None, details))}"
    name = entry.name if len(entry.name) <= 64 else f"...{entry.name[-61:]}"
    for line, text, colours in ((0, heading, (ink, paper)), (1, name, (WHITE, _PAPER))):
        plate = text_plate(
            text, size_px=_TEXT_PX, ink=colours[0], paper=colours[1], max_width_px=2 * _PANEL_PX
        )
        paste(tile, plate, 0, line * _LINE_PX)
    paste(tile, draw_panels(entry), 0, 2 * _LINE_PX)
    return tile


def draw_panels(entry: SheetEntry) -> np.ndarray:
    """uint8 RGB: the heat over the whole image, and beside it a plain close-up."""
    panels = np.full((_PANEL_PX, 2 * _PANEL_PX + 4, 3), _PAPER, np.uint8)
    heat = entry.explanation.heat
    truth = np.zeros(heat.shape, np.uint8) if entry.truth is None else entry.truth.astype(np.uint8)
    image, window = to_display(entry.image), _close_up(heat, truth)
    paste(panels, _draw_panel(image, heat, truth), 0, 0)
    paste(panels, _draw_panel(image[window], None, truth[window]), _PANEL_PX + 4, 0)
    return panels


def _close_up(heat: np.ndarray, truth: np.ndarray) -> tuple[slice, slice]:
    """A square around the labelled defects or, with none, around the hottest pixel."""
    x, y, width, height = cv2.boundingRect(truth)
    if not width:
        y, x = divmod(int(heat.argmax()), heat.shape[1])
    side = max(round(1.5 * max(width, height)), min(heat.shape) // 8, 48)
    top = max(0, min(y + (height - side) // 2, heat.shape[0] - side))
    left = max(0, min(x + (width - side) // 2, heat.shape[1] - side))
    return slice(top, top + side), slice(left, left + side)


def _draw_panel(image: np.ndarray, heat: np.ndarray | None, truth: np.ndarray) -> np.ndarray:
    scale = _PANEL_PX / max(truth.shape)
    panel = draw_heat(image, heat, scale=scale)
    # The outline runs just outside the defect, so that a small one is not painted over.
    grown = cv2.dilate(resize_peaks(truth, scale), np.ones((7, 7), np.uint8))
    outlines = cv2.findContours(grown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    for colour, thickness in ((BLACK, 2), (WHITE, 1)):
        cv2.drawContours(panel, outlines, -1, colour, thickness)
    return panel
