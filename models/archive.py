"""The file format of everything learned: a plain tar of one JSON header and `.npy` arrays.

Tar keeps each member uncompressed and aligned, so arrays are memory-mapped in place and all
processes on a host share one copy. Nothing is pickled.
"""

import io
import json
import math
import mmap
import os
import tarfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from .errors import ArchiveError

FORMAT_VERSION = 3
_HEADER = "header.json"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that appears at `path` whole and durable, or not at all."""
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with aside.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        aside.replace(path)
    except BaseException:
        aside.unlink(missing_ok=True)
        raise


def write_archive(
    path: Path, kind: str, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write JSON-able `header` and `arrays`. Equal contents give equal bytes."""
    text = json.dumps({"kind": kind, "format": FORMAT_VERSION, "content": header}).encode()
    with replacing(path) as file:
        _write_member(file, _HEADER, text)
        for name, array in arrays.items():
            data = np.asarray(array, order="C")
            prefix = io.BytesIO()
            npy.write_array_header_1_0(prefix, npy.header_data_from_array_1_0(data))
            flat = data.reshape(-1).view(np.uint8)
            _write_member(file, f"{name}.npy", prefix.getvalue(), flat.data)
        file.write(bytes(2 * tarfile.BLOCKSIZE))


def _write_member(file: BinaryIO, name: str, *parts: bytes | memoryview) -> None:
    """Write straight from the arrays' memory, where `TarFile.addfile` would need a copy."""
    member = tarfile.TarInfo(name)
    member.size = sum(len(part) for part in parts)
    file.write(member.tobuf())
    file.writelines(parts)
    file.write(bytes(-member.size % tarfile.BLOCKSIZE))


def read_archive(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the header and the arrays, mapped read-only."""
    try:
        with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as tar:
            members = {member.name: member for member in tar}
            first = members.pop(_HEADER)
            file.seek(first.offset_data)
            header = json.loads(file.read(first.size))
            if header["kind"] != kind:
                raise ArchiveError(f"{path} holds a {header['kind']}, not a {kind}")
            if header["format"] > FORMAT_VERSION:
                raise ArchiveError(
                    f"{path} has format {header['format']}, and this release reads up to "
                    f"{FORMAT_VERSION}: upgrade Sparsight"
                )
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            arrays: dict[str, np.ndarray] = {}
            for name, member in members.items():
                file.seek(member.offset_data)
                npy.read_magic(file)
                shape, _, dtype = npy.read_array_header_1_0(file)
                flat = np.frombuffer(mapped, dtype, math.prod(shape), file.tell())
                arrays[name.removesuffix(".npy")] = flat.reshape(shape)
            return header["content"], arrays
    except (tarfile.TarError, KeyError, ValueError) as error:
        raise ArchiveError(f"{path} is damaged or is no Sparsight {kind} file: {error}") from error
