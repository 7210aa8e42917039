"""YOLO: a text file for each image, with a class number and fractions of the image on each line."""

import re
from functools import lru_cache
from pathlib import Path

import yaml

from ....errors import UsageError
from ..labels import Label, Shape
from .annotation import Annotation, box, coordinates, polygon, read_label_file, type_name

_CLASS_FILES = (
    *("data.yaml", "data.yml", "dataset.yaml", "dataset.yml"),
    *("classes.txt", "obj.names", "classes.names", "_darknet.labels"),
)
_STARTS_AS_A_LABEL = re.compile(rb"^\W*\d[\d.]*[ \t,;]+-?[\d.]", re.MULTILINE)
_OVERHANG = 0.5  # a turned box may reach past the image's edge


def read(data: bytes, path: Path, root: Path) -> list[Annotation] | None:
    """None for other text, such as the settings that a camera saves beside each image."""
    if data.strip() and not _STARTS_AS_A_LABEL.search(data.replace(b"\0", b"")):
        return None
    folders = [folder for folder in path.parents if folder.is_relative_to(root)]
    lists = (folder / name for folder in folders for name in _CLASS_FILES)
    names = next((_class_names(read_label_file(f), f) for f in lists if f.is_file()), None)
    if not (data.strip() or names or any(folder.name == "labels" for folder in folders)):
        return None  # some cameras write an empty file to say that the image is complete
    shapes = []
    for number, text in enumerate(data.decode("utf-8-sig").splitlines(), 1):
        try:
            shapes += [_shape(text.split(), names)] if text.strip() else []
        except ValueError as error:
            raise UsageError(f"{path}, line {number}: {error}") from None
    return [Annotation("", Label(str(path), shapes=tuple(shapes)), in_fractions=True)]


def _shape(fields: list[str], names: dict[int, str] | None) -> Shape:
    number, *values = coordinates(fields)
    if len(values) < 4 or len(values) % 2:
        raise ValueError(
            "a YOLO line holds a class number and then either a box (x, y, width, height) or "
            f"pairs of x and y, parted by spaces; this one has {len(values)} values after the class"
        )
    if not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
        raise ValueError("YOLO positions are fractions of the image from 0 to 1, not pixels")
    # Without names, one of several classes might be the class of good parts.
    if (name := (names or {0: "defect"}).get(int(number))) is None or number % 1:
        raise ValueError(
            f"class {number:g} has no name; list the names in data.yaml or classes.txt, "
            "in the dataset's folder"
        )
    if len(values) > 4:
        return polygon(name, values)
    x, y, width, height = values
    return box(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))


@lru_cache(maxsize=4)
def _class_names(data: bytes, path: Path) -> dict[int, str]:
    try:
        if path.suffix not in (".yaml", ".yml"):
            return dict(enumerate(map(type_name, data.decode("utf-8-sig").strip().splitlines())))
        settings = yaml.load(data, yaml.BaseLoader)  # it builds only text, lists and mappings
        if "kpt_shape" in settings:
            raise UsageError(f"{path}: key points outline no defect; export boxes or polygons")
        names = settings["names"]
        numbered = names.items() if isinstance(names, dict) else enumerate(list.copy(names))
        return {int(number): type_name(str.strip(name)) for number, name in numbered}
    except (KeyError, RecursionError, TypeError, ValueError, yaml.YAMLError):
        raise UsageError(
            f"{path}: the class names cannot be read; save them as UTF-8 text, "
            "one a line or, in YAML, as a list called 'names'"
        ) from None
