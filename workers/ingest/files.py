"""Copy users' files into storage, since a worker never reads the submitter's disk."""

import stat
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from ...models.errors import ImageError, UsageError
from ...models.imaging.files import find_images
from ...models.settings import Settings
from ...models.store.files.storage import StoredFile
from ..service import Service

# Enough to overlap the waits for fsync or for an object store.
COPY_THREADS = 4


def images_under(paths: Sequence[Path]) -> list[Path]:
    """`find_images`, refusing a folder without any: it is more likely a slip than all good."""
    found: list[Path] = []
    for path in paths:
        images = find_images([path])
        if not images:
            raise UsageError(f"{path}: the folder holds no images")
        found += images
    return list(dict.fromkeys(found))


def read_image_file(settings: Settings, path: Path) -> bytes:
    """Raises ImageError, naming the file, if it cannot be read or is over the size limit."""
    limit_mb = settings.max_image_mb
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ImageError(f"{path}: not a regular file")
        if status.st_size > limit_mb * 10**6:
            raise ImageError(
                f"{path}: {status.st_size / 1e6:.0f} MB is over the limit of {limit_mb} MB "
                "(SPARSIGHT_MAX_IMAGE_MB)"
            )
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"{path}: cannot be read ({error.strerror})") from error


def store_file(service: Service, path: Path) -> StoredFile:
    """Raises as `read_image_file` does."""
    return StoredFile(str(path), service.take_in(read_image_file(service.settings, path)))


def store_files(
    service: Service, paths: Sequence[Path], progress: Callable[[float], object] | None = None
) -> list[StoredFile]:
    """`store_file` for each path, in order. `progress` gets the share done."""
    stored: list[StoredFile] = []
    pool = ThreadPoolExecutor(COPY_THREADS)
    try:
        for file in pool.map(partial(store_file, service), paths):
            stored.append(file)
            if progress is not None:
                progress(len(stored) / len(paths))
    finally:
        pool.shutdown(cancel_futures=True)
    return stored
