"""Label Studio's own JSON and JSON-MIN: a list of tasks, with positions in percent."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np

from ...decoding import MAX_PIXELS
from ...files import is_image_name
from ..labels import Label, Shape
from .annotation import (
    Annotation,
    box,
    coordinates,
    dots,
    ellipse,
    image_size,
    painted,
    polygon,
    type_name,
)

_PLACED = frozenset({"x", "points", "rle"})
_MIN_BOOKKEEPING = frozenset({"annotator", "created_at", "updated_at"})


def read(document: Any, source: str) -> list[Annotation] | None:
    """None for JSON of some other kind."""
    first = document[0] if isinstance(document, list) and document else None
    if not isinstance(first, dict):
        return None
    if not (first.keys() >= {"data", "annotations"} or "annotation_id" in first):
        return None
    return [_task(task, source) for task in document]


def _task(task: dict[str, Any], source: str) -> Annotation:
    image = _image_path(task.get("data", task))
    if "data" in task:
        done = [each for each in task["annotations"] if not each.get("was_cancelled")]
        # Each result of the full form is flattened to the short form's.
        values = [
            {**each, **each["value"]} for one in done for each in one["result"] if "value" in each
        ]
        skipped = not done
    else:
        values, skipped = list(_short_values(task)), not task.get("annotation_id")
    placed = [value for value in values if not _PLACED.isdisjoint(value)]
    # A choice that belongs to one region describes that region, and not the image.
    tags = tuple(
        type_name(name)
        for value in values
        if value not in placed
        for name in value.get("choices", ())
    )
    # With <Labels> beside <Rectangle>, the shape and its name are two results of one id.
    named = {value.get("id") for value in placed if _name(value)}
    placed = [v for v in placed if _name(v) or ("choices" not in v and v.get("id", 0) not in named)]
    shapes = tuple(shape for value in placed for shape in _shapes(value))
    size = _size(placed[0]) if placed else None
    return Annotation(image, Label(f"{source} ({image})", None, shapes, size), True, tags, skipped)


def _image_path(data: dict[str, Any]) -> str:
    for value in data.values():
        if isinstance(value, str):
            path = unquote(value.split("?d=")[-1].split("?")[0])
            if is_image_name(path):
                return path
    raise ValueError("a task names no image file")


def _short_values(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The short form does not say which of its keys are choices, so only the usual ones count."""
    for key, value in task.items():
        if isinstance(value, str) and key in ("choice", "choices", "label", "class", "quality"):
            yield {"choices": [value]}
        elif isinstance(value, str) and key not in _MIN_BOOKKEEPING and not is_image_name(value):
            if value and "://" not in value:
                raise ValueError(f"{key!r} may be a choice; export as JSON, not JSON-MIN")
        elif isinstance(value, dict | list):
            entries = value if isinstance(value, list) else [value]
            yield from (entry for entry in entries if isinstance(entry, dict))


def _name(value: dict[str, Any]) -> str | None:
    return next(
        (names[0] for key, names in value.items() if key.endswith("labels") and names), None
    )


def _size(value: dict[str, Any]) -> tuple[int, int]:
    if (size := image_size(value["original_height"], value["original_width"])) is None:
        raise ValueError("an image has no size")
    return size


def _shapes(value: dict[str, Any]) -> list[Shape]:
    name, (height, width) = type_name(_name(value)), _size(value)

    def pixels(*percents: Any) -> list[float]:
        return (np.reshape(coordinates(percents), (-1, 2)) * (width, height) / 100).ravel().tolist()

    if "rle" in value:
        return [painted(name, _brush(bytes(list(value["rle"])), height, width))]
    if "points" in value:
        return [polygon(name, pixels(*(each for point in value["points"] for each in point)))]
    x, y = pixels(value["x"], value["y"])
    if "radiusX" in value:
        radii = pixels(value["radiusX"], value["radiusY"])
        return [ellipse(name, (x, y, *radii), value.get("rotation"))]
    if "height" not in value:
        return dots(name, (x, y))
    across, down = pixels(value["width"], value["height"])
    return [box(name, (x, y, x + across, y + down), value.get("rotation"), pivot=(x, y))]


def _brush(packed: bytes, height: int, width: int) -> np.ndarray:
    """Booleans from a brush's RGBA samples, which are packed bit by bit.

    A head gives their number, their width and four widths of a run's length. Each run then says
    whether one sample repeats, which of those widths it uses, its length and its samples.
    """
    bits, at = f"{int.from_bytes(packed):0{8 * len(packed)}b}", 0

    def take(count: int) -> int:
        nonlocal at
        at += count
        return int(bits[at - count : at], 2)

    total, sample_bits, length_bits = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if not total == 4 * height * width <= 4 * MAX_PIXELS:
        raise ValueError(f"a brush stroke does not make up a {width}×{height} image")
    covered, done = np.zeros(total, np.bool_), 0
    while done < total:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        samples = [take(sample_bits) >= 128 for _ in range(1 if repeats else length)]
        covered[done : done + length] = samples
        done += length
    return covered[3::4].reshape(height, width)
