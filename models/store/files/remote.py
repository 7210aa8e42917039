"""An fsspec file system that gives up in seconds, and tells a missing file from a missing store."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...errors import UsageError

_SILENCE_S = 8.0
"""How long S3 may say nothing. Left alone, botocore and s3fs each try five times, for minutes."""
_TRIES = 3
_UPLOAD_S = 20.0
"""The first uploads to a SeaweedFS that has just started took 13 s, with their retries."""
_SLOW_FAILURE_S = 2.0
_SLOWEST_BYTES_PER_S = 1e6
_REST_S = 5.0


def open_remote(url: str) -> tuple[Any, str]:
    """The file system, and the path in it."""
    from fsspec.core import url_to_fs

    options: dict[str, Any] = {"use_listings_cache": False}
    if is_s3 := url.startswith(("s3://", "s3a://")):
        limits = {"connect_timeout": _SILENCE_S / 2, "read_timeout": _SILENCE_S}
        options["config_kwargs"] = limits | {"retries": {"total_max_attempts": _TRIES}}
    try:
        remote, root = url_to_fs(url, **options)
    except (ImportError, ValueError) as error:
        raise UsageError(f"SPARSIGHT_STORAGE_URL: {error}") from error
    if is_s3:
        remote.retries = 1
    return remote, root.rstrip("/")


def upload_limit_s(size_bytes: int) -> float:
    """A store that stops reading in the middle of an upload trips no other limit."""
    return _UPLOAD_S + size_bytes / _SLOWEST_BYTES_PER_S


def lacks_bucket(remote: Any, address: str) -> bool:
    """Whether S3's 404 for this address is about more than the one file."""
    if "s3" not in remote.protocol:
        return False
    try:
        # Only the answer to a GET says what is missing.
        bucket, key, _ = remote.split_path(address)
        remote.call_s3("get_object", Bucket=bucket, Key=key, Range="bytes=0-0")
    except FileNotFoundError as error:
        return "NoSuchKey" not in str(error.__cause__)
    return False


class Breaker:
    """Each call to a silent store holds a thread for seconds, so leave it alone for a while."""

    def __init__(self) -> None:
        self._rest_until_s = 0.0

    @contextmanager
    def calling(self) -> Iterator[None]:
        began_s = time.monotonic()
        if began_s < self._rest_until_s:
            raise TimeoutError("it did not answer a moment ago")
        try:
            yield
        except FileNotFoundError:
            raise
        except Exception:
            if time.monotonic() - began_s >= _SLOW_FAILURE_S:
                self._rest_until_s = time.monotonic() + _REST_S
            raise
