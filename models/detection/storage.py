"""A trained detector's records, to and from one archive. Only the records listed here are built."""

from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..archive import read_archive, write_archive
from ..errors import ArchiveError
from .alignment import Aligner
from .frame import FrameLimits
from .intake import Format
from .local_code import Codebook
from .model import LocalStage, Model, PixelStage
from .network import Network
from .options import Options
from .records import Outlier, Pose, Sensitivity, TrainingReport
from .residual import Dictionary
from .spread import Spread
from .training import Learned
from .view import Viewer

_KIND = "detector"
_RECORDS = {
    record.__name__: record
    for record in (
        *(Aligner, Codebook, Dictionary, Format, FrameLimits, Learned, LocalStage, Model),
        *(Network, Outlier, PixelStage, Pose, Sensitivity, Spread, TrainingReport, Viewer),
    )
} | {"Options": Options.of}


def save(learned: Learned, path: Path) -> None:
    arrays: dict[str, np.ndarray] = {}

    def encode(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name] = value
            return {"array": name}
        if is_dataclass(value):
            parts = {
                f.name: encode(getattr(value, f.name), f"{name}/{f.name}") for f in fields(value)
            }
            return {"record": type(value).__name__, "fields": parts}
        if isinstance(value, tuple):
            return [encode(each, f"{name}/{position}") for position, each in enumerate(value)]
        return value

    write_archive(path, _KIND, encode(learned, _KIND), arrays)


def load(path: Path) -> Learned:
    header, arrays = read_archive(path, _KIND)

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(decode, value))
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return arrays[value["array"]]
        return _RECORDS[value["record"]](**{k: decode(v) for k, v in value["fields"].items()})

    try:
        return decode(header)
    except (KeyError, TypeError) as error:
        raise ArchiveError(f"{path} is damaged: {error!r}") from error
