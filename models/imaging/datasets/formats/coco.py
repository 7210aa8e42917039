"""COCO: one JSON file for many images, as CVAT, Label Studio and Roboflow export it."""

from typing import Any

from ..labels import Label, Shape
from .annotation import (
    Annotation,
    box,
    coordinates,
    image_size,
    polygon,
    require_runs_fill,
    type_name,
)


def read(document: dict[str, Any], source: str) -> list[Annotation]:
    # Ids are compared as text, since converters write 7 in one list and "7" in the other.
    names = {str(entry["id"]): type_name(entry["name"]) for entry in document.get("categories", ())}
    shapes: dict[str, list[Shape]] = {str(image["id"]): [] for image in document["images"]}
    if len(shapes) < len(document["images"]):
        raise ValueError("two images have the same id")
    for entry in document["annotations"]:
        image, category = str(entry["image_id"]), entry.get("category_id")
        if image not in shapes:
            raise ValueError(f"an annotation has image_id {image}, which no image has")
        shapes[image] += _shapes(entry, names.get(str(category)) or type_name(category))
    return [
        Annotation(
            str(image["file_name"]),
            Label(
                f"{source} ({image['file_name']})",
                shapes=tuple(shapes[str(image["id"])]),
                drawn_on=image_size(image.get("height"), image.get("width")),
            ),
            shared_file=True,
        )
        for image in document["images"]
    ]


def _shapes(entry: dict[str, Any], name: str) -> list[Shape]:
    segmentation = entry.get("segmentation") or []
    if isinstance(segmentation, dict):
        height, width = map(int, segmentation["size"])
        counts = segmentation["counts"]
        runs = _unpack_runs(counts) if isinstance(counts, str) else list(map(int, counts))
        require_runs_fill(runs, height, width)
        return [Shape(name, "runs", (0, 0, height, *runs))]
    if segmentation and not isinstance(segmentation[0], list):
        segmentation = [segmentation]
    if polygons := [polygon(name, ring) for ring in segmentation if ring]:
        return polygons
    x, y, width, height = coordinates(entry["bbox"])
    attributes = entry.get("attributes")
    turn_deg = attributes.get("rotation") if isinstance(attributes, dict) else 0  # from CVAT
    return [box(name, (x, y, x + width, y + height), turn_deg)]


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
