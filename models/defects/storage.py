"""Records made of arrays, to and from one archive."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..archive import read_archive, write_archive
from ..errors import ArchiveError
from .features import FEATURE_NAMES


def write_parts(path: Path, kind: str, header: Mapping[str, Any], **parts: object) -> None:
    """Store `header` and each of `parts`, a dataclass whose fields are all arrays."""
    arrays = {
        f"{name}/{field}": array
        for name, part in parts.items()
        for field, array in vars(part).items()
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
