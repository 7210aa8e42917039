"""Start a training only if it fits in the memory that is free, and large ones one at a time."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

import psutil
from filelock import FileLock, Timeout

from ...models.detection.options import Options
from ...models.errors import SparsightError
from ...models.settings import Settings
from ...models.store.files.storage import StoredFile
from ..examination import load_image
from ..service import Service

_LOOK_EVERY_S = 0.25
# By the controllers that /proc/self/cgroup names, for versions 2 and 1: the folder, the file with
# the limit, and the entry of memory.stat for what is in use and is no cache.
_CONTROL_GROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "anon"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"),
}


class NotEnoughMemoryError(SparsightError):
    code = "not_enough_memory"


@contextmanager
def room_to_train(
    service: Service,
    images: Sequence[StoredFile],
    options: Options,
    progress: Callable[[float, str], None],
) -> Iterator[None]:
    """Hold this host's turn to train if the training is large, or raise NotEnoughMemoryError."""
    from ...models.detection.training.memory import needed_bytes

    if not images:  # which the training refuses itself
        yield
        return
    settings, first = service.settings, load_image(service, images[0])
    height, width, channels = (*first.shape, 1)[:3]
    needed = needed_bytes(len(images), height, width, channels, first.itemsize, options)
    del first
    with ExitStack() as turn:
        if needed * settings.concurrency > free_bytes(settings) / 2:
            lock = FileLock(settings.folder("locks") / "training")
            while not lock.is_locked:
                try:
                    turn.enter_context(lock.acquire(timeout=_LOOK_EVERY_S))
                except Timeout:
                    progress(0.0, "waiting for another training's memory")
        if needed > (free := free_bytes(settings)):
            raise NotEnoughMemoryError(
                f"training on {len(images)} images of {width}×{height} needs about "
                f"{needed / 1e6:,.0f} MB of memory, and it can have {max(free, 0) / 1e6:,.0f} MB. "
                "Use fewer or smaller images, lower --max-atoms, or give it more memory",
                needed_bytes=needed,
                free_bytes=free,
            )
        yield


def free_bytes(settings: Settings) -> int:
    """What this process can still take, within every limit that holds for it."""
    limits = [psutil.virtual_memory().available]
    if settings.max_training_mb is not None:
        limits.append(settings.max_training_mb * 10**6)
    if sys.platform == "linux":
        own = psutil.Process()
        if (address_space := own.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(address_space - own.memory_info().vms)
        limits += room_in_control_groups(Path("/"))
    return min(limits)


def room_in_control_groups(root: Path) -> Iterator[int]:
    """The bytes left under each limit of a container or a systemd unit, which psutil ignores."""
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers in _CONTROL_GROUPS:
            mount, limit, used = _CONTROL_GROUPS[controllers]
            group = PurePosixPath(name.lstrip("/"))
            for folder in (root / mount / each for each in (group, *group.parents)):
                with suppress(OSError, ValueError, KeyError):  # not shown here, or "max"
                    usage = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield int((folder / limit).read_text()) - int(usage[used])
