"""A version as the audit trail and the acceptance report describe it."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any


def checksum(contents: Mapping[str, Any]) -> str:
    """SHA-256 of all that decides a verdict. `contents` has the fields of `Contents`.

    Its files are named by their own SHA-256. What is unset is left out, so that a field added by a
    later release changes no checksum.
    """
    deciding = {n: value for n, value in contents.items() if n != "report" and value is not None}
    return hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()


def version_values(number: int, contents: Mapping[str, Any]) -> dict[str, Any]:
    """Flat, so that a change names the one value that differs."""
    values = {"version": number, "checksum": checksum(contents), **(contents["options"] or {})}
    for name, value in contents.items():
        if name.endswith("_key"):
            values[name.removesuffix("_key")] = value and value.rpartition("/")[2][:12]
        elif name == "specification":
            values |= {f"{name}.{key}": _without_images(v) for key, v in (value or {}).items()}
        elif name not in ("options", "report"):
            values[name] = value
    return values


def _without_images(value: Any) -> Any:
    """A zone's mask is held inline, and would fill pages. The start of its SHA-256 serves."""
    if isinstance(value, list | tuple):
        return list(map(_without_images, value))
    if isinstance(value, dict):
        mask = value.get("mask")
        return value | ({"mask": hashlib.sha256(mask.encode()).hexdigest()[:12]} if mask else {})
    return value
