"""Text on pictures, in any script for which the machine has a font."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

Colour = tuple[int, int, int]

_MAX_CHARACTERS = 400


def text_plate(
    text: str, *, size_px: int, ink: Colour, paper: Colour, max_width_px: int, max_lines: int = 1
) -> np.ndarray:
    """uint8 RGB: `text` on a plain ground, wrapped, and cut with an ellipsis if it must be."""
    text = " ".join(text.split())[:_MAX_CHARACTERS]
    font, missing = _font_for(frozenset(c for c in text if not (c.isascii() and c.isprintable())))
    # Code points keep two names apart where a row of empty boxes would not.
    text = "".join(f"[{ord(c):04X}]" if c in missing else c for c in text)
    face, pad, line_height = cv2.FontFace(font), max(2, size_px // 3), round(1.4 * size_px)

    def width(line: str) -> int:
        return cv2.getTextSize((0, 0), line, (0, 0), face, size_px, 500)[2] + 2 * pad

    lines: list[str] = []
    while text and len(lines) < max_lines:
        last, end = len(lines) == max_lines - 1, len(text)
        while end > 1 and width(text[:end] + "…" * (last and end < len(text))) > max_width_px:
            space = -1 if last else text.rfind(" ", 0, end)
            end = space if space > 0 else end - 1
        lines.append(text[:end] + "…" * (last and end < len(text)))
        text = text[end:].lstrip()
    plate_width = max(1, min(max_width_px, max(map(width, lines), default=1)))
    plate = np.full((line_height * len(lines), plate_width, 3), paper, np.uint8)
    for number, line in enumerate(lines):
        baseline = number * line_height + round(1.05 * size_px)
        cv2.putText(plate, line, (pad, baseline), ink, face, size_px, 500)
    return plate


def paste(picture: np.ndarray, plate: np.ndarray, x: int, y: int) -> None:
    """Copy `plate` onto `picture` with its top left corner at (x, y), cut off at the edges."""
    under = picture[y : y + plate.shape[0], x : x + plate.shape[1]]
    under[:] = plate[: under.shape[0], : under.shape[1]]


@lru_cache(maxsize=256)
def _font_for(characters: frozenset[str]) -> tuple[str, frozenset[str]]:
    """The font that has the most of these non-ASCII characters, and those that it lacks."""
    best, missing = "sans", characters
    if not characters:
        return best, missing
    from matplotlib.ft2font import FT2Font  # slow to import, and plain ASCII needs none of it

    for path in _font_files():
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):
            continue
        lacks = frozenset(
            c for c in characters if not (c.isprintable() and font.get_char_index(ord(c)))
        )
        if font.scalable and len(lacks) < len(missing):
            best, missing = path, lacks
        if not any(c.isprintable() for c in missing):
            break
    return best, missing


def _font_files() -> list[str]:
    """matplotlib's own DejaVu Sans, then the machine's fonts with the plainest names first."""
    import matplotlib
    from matplotlib.font_manager import findSystemFonts

    bundled = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return [str(bundled), *sorted(findSystemFonts(), key=lambda path: (len(Path(path).name), path))]
