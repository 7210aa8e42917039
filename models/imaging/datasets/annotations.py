"""LabelMe, COCO and Pascal VOC files, read into labels."""

import base64
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ...errors import UsageError
from ..decoding import MAX_PIXELS, read_file
from .labels import Label, Shape, decode_mask

ANNOTATION_SUFFIXES = (".json", ".xml")

_MAX_COORDINATE_PX = 1_000_000
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Annotation:
    """What a file says of one image. A label without shapes says that the image is good."""

    image: str
    """The image's name or path as the file gives it; empty if it gives none."""
    label: Label
    shared_file: bool = False
    """Whether the file covers many images, so that its own name says nothing of this one."""


def read_annotations(path: Path) -> list[Annotation] | None:
    """The file's annotations, or None for JSON or XML of some other kind."""
    data, source = read_file(path), str(path)
    try:
        if path.suffix.lower() == ".xml":
            root = ElementTree.fromstring(data.lstrip())
            return [_voc(root, source)] if root.tag.rpartition("}")[2] == "annotation" else None
        document = json.loads(data)
        if isinstance(document, dict) and "shapes" in document:
            return [_labelme(document, source)]
        if isinstance(document, dict) and document.keys() >= {"images", "annotations"}:
            return _coco(document, source)
    except KeyError as error:
        raise UsageError(f"{path}: the label file lacks {error}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: the label file is not UTF-8 text; save it as UTF-8") from None
    except (
        ArithmeticError,
        AttributeError,
        ElementTree.ParseError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise UsageError(f"{path}: the label file is malformed ({error})") from None
    return None


def _coordinates(values: Iterable[Any]) -> tuple[float, ...]:
    numbers = tuple(map(float, values))
    for number in numbers:
        if not abs(number) <= _MAX_COORDINATE_PX:
            raise ValueError(f"{number:g} is not a position in pixels")
    return numbers


def _size(height: Any, width: Any) -> tuple[int, int] | None:
    """Some tools leave the size out, or write zeros."""
    rows, columns = _coordinates((height or 0, width or 0))
    return (int(rows), int(columns)) if rows and columns else None


def _type_name(name: Any) -> str:
    """Tidied, so that names which look the same are one type and are safe to print."""
    text = _CONTROLS.sub(" ", "" if name is None else str(name))
    return " ".join(unicodedata.normalize("NFC", text).split()) or "defect"


def _box(name: str, corners: tuple[float, ...]) -> Shape:
    xs, ys = corners[::2], corners[1::2]
    return Shape(name, "box", (min(xs), min(ys), max(xs), max(ys)))


def _labelme(document: dict[str, Any], source: str) -> Annotation:
    shapes = tuple(
        shape for entry in document["shapes"] for shape in _labelme_shapes(entry, source)
    )
    size = _size(document.get("imageHeight"), document.get("imageWidth"))
    return Annotation(str(document.get("imagePath") or ""), Label(source, None, shapes, size))


def _labelme_shapes(entry: dict[str, Any], source: str) -> Iterator[Shape]:
    name, kind = _type_name(entry["label"]), entry.get("shape_type") or "polygon"
    points = _coordinates(value for x, y in entry["points"] for value in (x, y))
    if not points:
        raise ValueError(f"a {name!r} shape has no points")
    if kind in ("polygon", "rotation", "oriented_rectangle"):
        yield Shape(name, "polygon", points)
    elif kind == "rectangle":
        yield _box(name, points)
    elif kind == "circle":
        yield Shape(name, "circle", (*points[:2], math.dist(points[:2], points[2:])))
    elif kind in ("line", "linestrip"):
        yield Shape(name, "line", points)
    elif kind in ("point", "points"):
        yield from (Shape(name, "line", points[at : at + 2]) for at in range(0, len(points), 2))
    elif kind == "mask":
        patch = decode_mask(base64.b64decode(entry["mask"]), name=source)
        changes = np.flatnonzero(np.diff(patch.T.ravel(), prepend=False))
        runs = np.diff(changes, prepend=0, append=patch.size).tolist()
        yield Shape(name, "runs", (*points[:2], len(patch), *runs))
    else:
        raise ValueError(f"unknown shape_type {kind!r}")


def _coco(document: dict[str, Any], source: str) -> list[Annotation]:
    # Ids are compared as text, since converters write 7 in one list and "7" in the other.
    names = {
        str(entry["id"]): _type_name(entry["name"]) for entry in document.get("categories", ())
    }
    shapes: dict[str, list[Shape]] = {str(image["id"]): [] for image in document["images"]}
    if len(shapes) < len(document["images"]):
        raise ValueError("two images have the same id")
    for entry in document["annotations"]:
        image, category = str(entry["image_id"]), entry.get("category_id")
        if image not in shapes:
            raise ValueError(f"an annotation has image_id {image}, which no image has")
        shapes[image] += _coco_shapes(entry, names.get(str(category)) or _type_name(category))
    return [
        Annotation(
            str(image["file_name"]),
            Label(
                f"{source} ({image['file_name']})",
                shapes=tuple(shapes[str(image["id"])]),
                drawn_on=_size(image.get("height"), image.get("width")),
            ),
            shared_file=True,
        )
        for image in document["images"]
    ]


def _coco_shapes(entry: dict[str, Any], name: str) -> list[Shape]:
    segmentation = entry.get("segmentation") or []
    if isinstance(segmentation, dict):
        height, width = map(int, segmentation["size"])
        counts = segmentation["counts"]
        runs = _unpack_runs(counts) if isinstance(counts, str) else list(map(int, counts))
        if min(runs) < 0 or height < 1 or not 0 < sum(runs) == height * width <= MAX_PIXELS:
            raise ValueError(f"run lengths do not make up a {width}×{height} image")
        return [Shape(name, "runs", (0, 0, height, *runs))]
    if segmentation and not isinstance(segmentation[0], list):
        segmentation = [segmentation]
    polygons = [Shape(name, "polygon", _coordinates(ring)) for ring in segmentation if ring]
    if any(len(polygon.values) % 2 for polygon in polygons):
        raise ValueError("a polygon has an odd number of coordinates")
    if polygons:
        return polygons
    x, y, width, height = _coordinates(entry["bbox"])
    return [_box(name, (x, y, x + width, y + height))]


def _unpack_runs(text: str) -> list[int]:
    """COCO's text form: signed numbers in groups of five bits, lowest first.

    From the fourth on, each is the difference from the run before last.
    """
    runs: list[int] = []
    value = shift = 0
    for character in text:
        group = ord(character) - 48
        value |= (group & 31) << shift
        shift += 5
        if shift > 40:
            raise ValueError("a run length is too long")
        if not group & 32:
            if group & 16:
                value -= 1 << shift
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _voc(root: ElementTree.Element, source: str) -> Annotation:
    shapes = []
    for entry in root.iterfind("{*}object"):
        texts = []
        for tag in ("xmin", "ymin", "xmax", "ymax"):
            if (text := entry.findtext(f"{{*}}bndbox/{{*}}{tag}")) is None:
                raise KeyError(f"bndbox/{tag}")
            texts.append(text)
        box = _box(_type_name(entry.findtext("{*}name")), _coordinates(texts))
        left, top, right, bottom = box.values
        # VOC counts pixels from 1 and includes both ends.
        shapes.append(Shape(box.type, "box", (left - 1, top - 1, right, bottom)))
    size = _size(root.findtext("{*}size/{*}height"), root.findtext("{*}size/{*}width"))
    image = root.findtext("{*}filename", "").strip()
    return Annotation(image, Label(source, None, tuple(shapes), size))
