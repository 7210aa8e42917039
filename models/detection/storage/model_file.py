"""A model to and from one archive, under the names that its records are `stored` by."""

from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...archive import read_archive, write_archive
from ...errors import ArchiveError, UsageError
from ..methods import METHODS
from ..model import Model
from ..stored import FORMS
from .upgrades import upgraded

_KIND = "detector"


def save(model: Model, path: Path) -> None:
    arrays: dict[str, np.ndarray] = {}
    write_archive(path, _KIND, _encode(model, _KIND, arrays), arrays)


def load(path: Path) -> Model:
    header, arrays = read_archive(path, _KIND)
    try:
        header = upgraded(header, arrays)
        # Importing a method's classes makes their stored names known.
        METHODS[header["fields"]["options"]["fields"]["method"]].classes()
        return _decode(header, arrays)
    except (KeyError, TypeError, UsageError) as error:
        raise ArchiveError(f"{path} is damaged: {error!r}") from error


def _encode(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if is_dataclass(value):
        form = FORMS[type(value)]
        fields = {
            key: _encode(getattr(value, field), f"{name}/{key}", arrays)
            for key, field in form.fields.items()
        }
        return {"record": form.name, "fields": fields}
    if isinstance(value, tuple):
        return [_encode(each, f"{name}/{position}", arrays) for position, each in enumerate(value)]
    return value


def _decode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(each, arrays) for each in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    form, fields = FORMS[value["record"]], value["fields"].items()
    return form.record(**{form.fields[key]: _decode(each, arrays) for key, each in fields})
