"""A specification as a TOML file. A mistake in it is named by its line and key."""

import base64
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import ImageError, UsageError
from .records import MASK_PREFIX, Place, Specification, SpecificationError

_MAX_BYTES = 20_000_000
_HEADER = re.compile(r"""\s*\[\[?\s*["']?([^\]\[,"']+?)["']?\s*\]\]?\s*(#.*)?$""")


def read_specification(
    path: Path, check: Callable[[Specification], object] = lambda _: None
) -> Specification:
    """Masks are read from beside the file, and become part of the specification.

    Args:
        check: may raise SpecificationError, which is then given its line too.
    """
    if not path.is_file():
        raise UsageError(f"{path}: there is no such file")
    if path.stat().st_size > _MAX_BYTES:
        raise UsageError(f"{path} is over {_MAX_BYTES // 10**6} MB, too large for a specification")
    try:
        text = path.read_text("utf-8-sig")
        fields = tomllib.loads(text)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not text in UTF-8: save it in that encoding") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    try:
        _embed_masks(fields, path.parent)
        specification = Specification.of(fields)
        check(specification)
    except SpecificationError as error:
        raise UsageError(f"{path}, line {_line_of(error.place, text)}: {error}") from None
    return specification


def to_toml(specification: Specification) -> str:
    """Text that `read_specification` reads back alike."""
    fields = specification.to_json() or {}
    tables = [(f"[[{key}]]\n", each) for key in ("zone", "allow") for each in fields.pop(key, ())]
    return "\n".join(
        header + "".join(f"{key} = {_value(value)}\n" for key, value in table.items())
        for header, table in [("", fields), *tables]
        if header or table
    )


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, ensure_ascii=False)


def _embed_masks(fields: dict[str, Any], folder: Path) -> None:
    zones = fields.get("zone")
    for index, zone in enumerate(zones if isinstance(zones, list) else ()):
        name = zone.get("mask") if isinstance(zone, dict) else None
        if isinstance(name, str) and not name.startswith(MASK_PREFIX):
            try:
                zone["mask"] = mask_address((folder / name).read_bytes(), name)
            except (OSError, ValueError, ImageError) as error:
                problem = f"{name}: {error.strerror}" if isinstance(error, OSError) else str(error)
                raise SpecificationError(("zone", index, "mask"), problem) from None


def mask_address(data: bytes, name: str, *, inverted: bool = False) -> str:
    """A mask's file, of any format, as a zone holds it."""
    from ..imaging.datasets.labels import decode_mask
    from ..imaging.decoding import encode_image

    png = encode_image(decode_mask(data, name=name) ^ inverted)
    return MASK_PREFIX + base64.b64encode(png).decode()


def _line_of(place: Place, text: str) -> int:
    """The line of the key or, if that is missing or written inline, of its table."""
    name, index, key = (*place, None, None, None)[:3]
    table, count, found = None, -1, 1
    for number, line in enumerate(text.split("\n"), 1):
        if header := _HEADER.match(line):
            table = header[1]
            count += table == name
            if table == name and count == (index or 0):
                found = number
            continue
        written = line.partition("=")[0].strip().strip("\"'")
        if (table, written) == (None, name) or (table, count, written) == (name, index, key):
            return number
    return found
