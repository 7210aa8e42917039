"""Numba's cache of compiled kernels, made safe against a power cut and a full disk.

Numba neither syncs nor checks its files, so one that is left empty fails every later call. Here
each kernel and signature has one file, which starts with its checksum. A file that does not match
is compiled again. Numba offers no public way to do this, so its cache class is extended.
"""

import hashlib
import pickle
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import __version__ as numba_version
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_DIGEST_BYTES = 32


def install(dispatcher: Any) -> None:
    """Give this cache to Sparsight's kernels. `dispatcher` is `numba.core.dispatcher`."""

    def cache_of(function: Any) -> FunctionCache:
        own = str(function.__module__).startswith(f"{__package__}.")
        return (_CheckedCache if own else FunctionCache)(function)

    dispatcher.FunctionCache = cache_of


class _CheckedCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        own: Any = self._impl
        stem = Path(self.cache_path, own.filename_base)
        self._cache_file = _CheckedFiles(stem, own.locator.get_source_stamp())


class _CheckedFiles:
    """Numba's key holds a signature, the processor's features and a hash of the function."""

    def __init__(self, stem: Path, source_stamp: object) -> None:
        self._stem = stem
        self._origin = repr((numba_version, source_stamp))

    def load(self, key: tuple[Any, ...]) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            data = stored[_DIGEST_BYTES:]
            if stored[:_DIGEST_BYTES] == self._digest(key, data):
                return pickle.loads(data)
        return None

    def save(self, key: tuple[Any, ...], kernel: Any) -> None:
        path, data = self._path(key), dumps(kernel)
        aside = path.with_name(f".{uuid.uuid4().hex}.part")
        with suppress(OSError):  # the kernel runs all the same
            try:
                aside.write_bytes(self._digest(key, data) + data)
                aside.replace(path)
            finally:
                aside.unlink(missing_ok=True)

    def _path(self, key: tuple[Any, ...]) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key[:2]).encode()).hexdigest()[:16]}.nbc")

    def _digest(self, key: tuple[Any, ...], data: bytes) -> bytes:
        """It covers the source too, so that a file from another release does not match."""
        return hashlib.sha256(f"{self._origin}{key!r}".encode() + data).digest()
