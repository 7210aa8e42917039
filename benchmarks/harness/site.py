"""One installation of Sparsight: its settings, and the processes that run with them."""

import os
import subprocess
import sys
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil
from sparsight.models.settings import Settings
from sparsight.models.store.database import Database
from sparsight.models.store.jobs import presence
from sparsight.workers.jobs import KINDS
from sparsight.workers.service import Service

from .processes import Process

T = TypeVar("T")
SPARSIGHT = (sys.executable, "-m", "sparsight.api.cli")


class Site:
    """`values` are settings by their lower-case names. Closing it ends all that it started."""

    def __init__(self, folder: Path, **values: Any) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.values: dict[str, Any] = {"home": folder / "home", **values}
        self._started = ExitStack()
        self._logs = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()

    @property
    def settings(self) -> Settings:
        return Settings(**{k: v for k, v in self.values.items() if k in Settings.model_fields})

    @property
    def variables(self) -> dict[str, str]:
        return {f"SPARSIGHT_{k.upper()}": str(v) for k, v in self.values.items() if v is not None}

    @property
    def environment(self) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SPARSIGHT_")}
        return inherited | self.variables

    def service(self, *, adopts: bool = False) -> Service:
        """A service in this process."""
        return self.closing(Service(self.settings, KINDS, adopts=adopts))

    def closing(self, opened: AbstractContextManager[T]) -> T:
        """Enter it, until the site closes."""
        return self._started.enter_context(opened)

    def run(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        """Run `sparsight ARGUMENTS` to its end."""
        command = [*SPARSIGHT, *map(str, arguments)]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    def start(self, *arguments: object) -> Process:
        """Start `sparsight ARGUMENTS`."""
        self._logs += 1
        log = self.folder / f"{self._logs}-{arguments[0]}.log"
        process = Process([*SPARSIGHT, *arguments], log, env=self.environment)
        self._started.callback(process.kill)
        return process

    def worker(self, concurrency: int = 1, *arguments: object) -> Process:
        """Start `sparsight worker`, and wait until it is listed among the live workers."""
        process = self.start("worker", "--concurrency", concurrency, *arguments)
        database = Database(self.settings)

        def listed() -> bool:
            with database.read() as connection:
                return any(f"-{process.pid}-" in w.name for w in presence.live_workers(connection))

        try:
            process.until(listed, "the worker to start")
        finally:
            database.close()
        return process


def pool_children(worker: Process) -> list[psutil.Process]:
    """The processes of a worker that run jobs."""
    found = []
    for child in worker.children():
        try:
            if any("spawn_main" in word for word in child.cmdline()):
                found.append(child)
        except psutil.NoSuchProcess:
            continue
    return found
