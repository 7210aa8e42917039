"""CVAT for images 1.1: one `annotations.xml` for many images."""

import re
from xml.etree.ElementTree import Element

import numpy as np

from ....errors import UsageError
from ..labels import Label, Shape
from .annotation import (
    Annotation,
    box,
    dots,
    ellipse,
    image_size,
    line,
    painted,
    polygon,
    require_runs_fill,
    type_name,
)


def read(top: Element, source: str) -> list[Annotation]:
    if top.find("track") is not None:
        raise UsageError(f"{source}: this is 'CVAT for video'; export it as 'CVAT for images'")
    return [_image(entry, source) for entry in top.iterfind("image")]


def _image(entry: Element, source: str) -> Annotation:
    name = entry.attrib["name"]
    shapes = tuple(shape for each in entry if each.tag != "tag" for shape in _shapes(each))
    tags = tuple(type_name(each.attrib["label"]) for each in entry.iterfind("tag"))
    size = image_size(entry.get("height"), entry.get("width"))
    # A project's export keeps each subset's images in a folder of that name.
    path = f"{subset}/{name}" if (subset := entry.get("subset")) else name
    return Annotation(path, Label(f"{source} ({name})", None, shapes, size), True, tags)


def _shapes(entry: Element) -> list[Shape]:
    given = entry.attrib
    name, turn_deg = type_name(given["label"]), given.get("rotation")
    if entry.tag == "box":
        return [box(name, [given[key] for key in ("xtl", "ytl", "xbr", "ybr")], turn_deg)]
    if entry.tag == "ellipse":
        return [ellipse(name, [given[key] for key in ("cx", "cy", "rx", "ry")], turn_deg)]
    if entry.tag == "mask":  # runs of background and defect in turn, by rows
        runs = list(map(int, given["rle"].split(",")))
        height, width = int(given["height"]), int(given["width"])
        require_runs_fill(runs, height, width)
        pixels = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
        return [painted(name, pixels, given["left"], given["top"])]
    if entry.tag not in ("polygon", "polyline", "points"):
        raise ValueError(f"a {entry.tag} cannot outline a defect")
    points = re.split("[,;]", given["points"])
    if entry.tag == "points":
        return dots(name, points)
    return [polygon(name, points) if entry.tag == "polygon" else line(name, points)]
