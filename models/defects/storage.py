"""Records made of arrays, to and from one archive."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..archive import read_archive, write_archive
from ..errors import ArchiveError
from .features import FEATURE_NAMES

_CROPS = ("pixels", "layout", "features", "classes", "probabilities")
_ARRAYS = {
    "forest": ("roots", "links", "thresholds", "leaves"),
    "novelty": ("references", "starts", "scales", "limits"),
    "gallery": _CROPS,
    "samples": _CROPS,
    "eigenimages": ("mean", "basis"),
    "regression": ("centre", "scale", "intercepts", "weights", "penalties"),
}
"""The file format. Stored files have these names, so none may change."""


def write_parts(path: Path, kind: str, header: Mapping[str, Any], **parts: object) -> None:
    """Store `header` and the arrays that `_ARRAYS` lists for each of `parts`."""
    arrays = {
        f"{name}/{array}": getattr(part, array)
        for name, part in parts.items()
        for array in _ARRAYS[name]
    }
    write_archive(path, kind, {**header, "features": FEATURE_NAMES}, arrays)


def read_parts(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, dict[str, np.ndarray]]]:
    """Return the header, and each part's fields by the part's name."""
    header, arrays = read_archive(path, kind)
    if tuple(header["features"]) != FEATURE_NAMES:
        raise ArchiveError(f"{path} was made with other features: learn the types again")
    parts: dict[str, dict[str, np.ndarray]] = {}
    for key, array in arrays.items():
        name, _, field = key.partition("/")
        parts.setdefault(name, {})[field] = array
    return header, parts
