"""LabelMe: a JSON file for each image, with shapes and flags."""

import base64
import math
from typing import Any

from ..labels import Label, Shape, decode_mask
from ..names import quality_of
from .annotation import (
    Annotation,
    box,
    coordinates,
    dots,
    image_size,
    line,
    painted,
    polygon,
    type_name,
)


def read(document: dict[str, Any], source: str) -> list[Annotation]:
    shapes = tuple(shape for entry in document["shapes"] for shape in _shapes(entry, source))
    size = image_size(document.get("imageHeight"), document.get("imageWidth"))
    flags = document.get("flags") or {}
    tags = tuple(type_name(name) for name, ticked in flags.items() if ticked)
    # Where "ok" could have been ticked, a file with no tick does not say that the part is good.
    skipped = not (tags or shapes) and "good" in map(quality_of, flags)
    image = str(document.get("imagePath") or "")
    return [Annotation(image, Label(source, None, shapes, size), tags=tags, skipped=skipped)]


def _shapes(entry: dict[str, Any], source: str) -> list[Shape]:
    name, kind = type_name(entry["label"]), entry.get("shape_type") or "polygon"
    points = coordinates(value for x, y in entry["points"] for value in (x, y))
    if not points:
        raise ValueError(f"a {name!r} shape has no points")
    if kind in ("polygon", "rotation", "oriented_rectangle"):
        return [polygon(name, points)]
    if kind == "rectangle":
        return [box(name, points)]
    if kind == "circle":
        return [Shape(name, "circle", (*points[:2], math.dist(points[:2], points[2:])))]
    if kind in ("line", "linestrip"):
        return [line(name, points)]
    if kind in ("point", "points"):
        return dots(name, points)
    if kind == "mask":
        return [
            painted(name, decode_mask(base64.b64decode(entry["mask"]), name=source), *points[:2])
        ]
    raise ValueError(f"unknown shape_type {kind!r}")
