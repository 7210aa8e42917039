"""Start a program in a process group of its own, wait for it, and kill it."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil

T = TypeVar("T")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def cpu_s() -> float:
    """Of this process and all that it has started, servers included."""
    own = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (own, *own.children(recursive=True)))


def private_mb(pid: int) -> float:
    """Resident memory that no file backs, so that no other process can share it."""
    memory = psutil.Process(pid).memory_info()
    return (memory.rss - memory.shared) / 1e6


def wait_until(
    condition: Callable[[], T | None], what: str = "the condition", *, timeout_s: float = 90
) -> T:
    """The first true value of `condition`. The time limit is for a machine under heavy load."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"waited {timeout_s:g} s for {what}")
        time.sleep(0.03)
    return value


class Process:
    """A running program. Both of its output streams go to `log`."""

    def __init__(self, command: Sequence[object], log: Path, **options: Any) -> None:
        self.log = log
        with log.open("ab") as file:
            self.popen = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
                **options,
            )
        self.pid = self.popen.pid

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    @property
    def alive(self) -> bool:
        return self.popen.poll() is None

    def until(self, condition: Callable[[], T | None], what: str) -> T:
        """`wait_until`, but failing at once, with the program's output, if it ends first."""

        def met() -> T | None:
            alive = self.alive
            if not (value := condition()) and not alive:
                raise RuntimeError(f"it ended while waiting for {what}:\n{self.output}")
            return value

        return wait_until(met, what)

    def children(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children(recursive=True) if self.alive else []

    def signal(self, number: int) -> None:
        """Signal the program and its children, as a terminal or systemd does."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def wait(self) -> int:
        return self.popen.wait(90)

    def stop(self) -> int:
        """Ask the main process to stop, and return its exit code."""
        self.popen.terminate()
        return self.wait()

    def kill(self) -> None:
        """End it and all its children without warning, as a power cut would."""
        if self.popen.returncode is not None:
            return
        children = self.children()
        self.signal(signal.SIGKILL)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        self.wait()
        wait_until(lambda: not any(map(_runs, children)), "killed processes to go")


def _runs(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
