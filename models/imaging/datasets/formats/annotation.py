"""What every reader returns, and the checked shapes that it is made of."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ....errors import UsageError
from ...decoding import MAX_PIXELS, read_file
from ..labels import Label, Shape

_MAX_FILE_MB = 200
_MAX_COORDINATE_PX = 1_000_000
_ELLIPSE_CORNERS = 64
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Annotation:
    """What a file says of one image. With no shapes and no tags, the image is good."""

    image: str
    """The image's name or path as the file gives it; empty if it gives none."""
    label: Label
    shared_file: bool = False
    """Whether the file covers many images, so that its own name says nothing of this one."""
    tags: tuple[str, ...] = ()
    """Names given to the image as a whole, such as "ok" or "crack"."""
    skipped: bool = False
    """Whether the file shows that nobody has judged the image."""
    in_fractions: bool = False
    """Whether positions are fractions of the image's width and height, and not pixels."""


def read_label_file(path: Path) -> bytes:
    if path.is_file() and path.stat().st_size > _MAX_FILE_MB * 10**6:
        raise UsageError(f"{path}: a label file may hold at most {_MAX_FILE_MB} MB; split it")
    return read_file(path)


def coordinates(values: Iterable[Any]) -> tuple[float, ...]:
    numbers = tuple(map(float, values))
    for number in numbers:
        if not abs(number) <= _MAX_COORDINATE_PX:
            raise ValueError(f"{number:g} is not a position in pixels")
    return numbers


def image_size(height: Any, width: Any) -> tuple[int, int] | None:
    """Some tools leave the size out, or write zeros."""
    rows, columns = coordinates((height or 0, width or 0))
    return (int(rows), int(columns)) if rows and columns else None


def type_name(name: Any) -> str:
    """Tidied, so that names which look the same are one type and are safe to print."""
    text = _CONTROLS.sub(" ", "" if name is None else str(name))
    return " ".join(unicodedata.normalize("NFC", text).split()) or "defect"


def box(
    name: str, corners: Iterable[Any], turn_deg: Any = 0, pivot: Iterable[float] | None = None
) -> Shape:
    """The box around `corners`, turned clockwise about `pivot` or else its centre."""
    values = coordinates(corners)
    left, top, right, bottom = (pick(values[at::2]) for pick in (min, max) for at in (0, 1))
    if not float(turn_deg or 0):
        return Shape(name, "box", (left, top, right, bottom))
    points = np.array([(left, top), (right, top), (right, bottom), (left, bottom)]) @ (1, 1j)
    return _turned(name, points, turn_deg, points.mean() if pivot is None else complex(*pivot))


def ellipse(name: str, centre_and_radii: Iterable[Any], turn_deg: Any = 0) -> Shape:
    x, y, radius_x, radius_y = coordinates(centre_and_radii)
    angles = np.linspace(0, math.tau, _ELLIPSE_CORNERS, endpoint=False)
    points = complex(x, y) + radius_x * np.cos(angles) + 1j * radius_y * np.sin(angles)
    return _turned(name, points, turn_deg, complex(x, y))


def _turned(name: str, points: np.ndarray, turn_deg: Any, pivot: complex) -> Shape:
    points = pivot + (points - pivot) * np.exp(1j * math.radians(float(turn_deg or 0)))
    return polygon(name, np.column_stack([np.real(points), np.imag(points)]).round(6).ravel())


def polygon(name: str, values: Iterable[Any]) -> Shape:
    return Shape(name, "polygon", _pairs(values))


def line(name: str, values: Iterable[Any]) -> Shape:
    return Shape(name, "line", _pairs(values))


def dots(name: str, values: Iterable[Any]) -> list[Shape]:
    points = _pairs(values)
    return [line(name, points[at : at + 2]) for at in range(0, len(points), 2)]


def _pairs(values: Iterable[Any]) -> tuple[float, ...]:
    points = coordinates(values)
    if not points or len(points) % 2:
        raise ValueError("a shape has no coordinates, or an odd number of them")
    return points


def painted(name: str, pixels: np.ndarray, left: Any = 0, top: Any = 0) -> Shape:
    """The shape of booleans (H, W) whose first pixel lies at `left` and `top`."""
    changes = np.flatnonzero(np.diff(pixels.T.ravel(), prepend=False))
    runs = np.diff(changes, prepend=0, append=pixels.size).tolist()
    return Shape(name, "runs", (*coordinates((left, top)), len(pixels), *runs))


def require_runs_fill(runs: list[int], height: int, width: int) -> None:
    if min(runs) < 0 or height < 1 or not 0 < sum(runs) == height * width <= MAX_PIXELS:
        raise ValueError(f"run lengths do not make up a {width}×{height} image")
