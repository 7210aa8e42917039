"""Notice at once that an embedded worker on this host has died, ahead of its lease.

Each holds a file lock while it lives, which the operating system frees when it does not.
"""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ...models.store.jobs import presence, transitions
from .node import Node


class LifeLock:
    def __init__(self, node: Node) -> None:
        self._path = _folder(node) / node.name
        self._lock = FileLock(self._path, thread_local=False)
        self._lock.acquire()

    def release(self) -> None:
        self._lock.release()
        self._path.unlink(missing_ok=True)


def bury_dead_workers(node: Node) -> None:
    """End the presence and the leases of each worker whose lock is free."""
    for path in _folder(node).iterdir():
        with suppress(Timeout):
            with FileLock(path, blocking=False), node.database.write() as connection:
                presence.withdraw(connection, path.name)
                transitions.expire(connection, path.name)
            path.unlink(missing_ok=True)


def _folder(node: Node) -> Path:
    return node.settings.folder("alive")
