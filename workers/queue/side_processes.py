"""Processes in which an embedded worker runs the jobs that must not harm its line.

Each runs one message at a time, under its parent's name. It writes to SQL itself, and sends its
messages, the ends of its jobs and its log back through a pipe, as JSON.
"""

import json
import logging
import multiprocessing
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from typing import Any

from ...models.store.errors import OutageError
from ...models.store.jobs import transitions
from ...models.store.jobs.records import Message
from ..periodic import Periodic
from .broker import Broker
from .child_process import end_with_parent, give_way
from .kinds import Queue
from .node import Node
from .runner import run_jobs

_log = logging.getLogger(__name__)
_IDLE_S = 30
"""Starting one takes seconds, so it stays for a job's next step. Then its memory is given back."""


class _Pipe:
    def __init__(self, end: Any) -> None:
        self._end, self._sending = end, threading.Lock()

    def send(self, *words: Any) -> None:
        with self._sending:
            self._end.send_bytes(json.dumps(words).encode())

    def receive(self) -> list[Any]:
        """Raises EOFError or OSError once the other process has gone."""
        return json.loads(self._end.recv_bytes())


class _SideProcess:
    def __init__(self, node: Node, *, inspects: bool) -> None:
        context = multiprocessing.get_context("spawn")
        near, far = context.Pipe()
        open_node = partial(type(node), node.settings, node.kinds, adopts=False, name=node.name)  # pyright: ignore[reportCallIssue]
        self.process = context.Process(target=_work, args=(open_node, far, inspects), daemon=True)
        self.process.start()
        far.close()
        self.pipe, self.inspects = _Pipe(near), inspects
        self.idle_since_s: float | None = None

    def end(self) -> None:
        self.process.kill()
        self.process.join(timeout=5)


class SideProcesses:
    """Started on demand. Thread-safe."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._lock = threading.Lock()
        self._all: set[_SideProcess] = set()
        self._retiring = Periodic("retirement of idle processes", self._retire, _IDLE_S / 10)

    def run(self, job_ids: Sequence[int], queue: str, losses: int) -> bool:
        """`run_jobs` in one of them. True if it ended neither in a hang nor in a crash."""
        if (side := self._take(inspects=queue == Queue.INSPECT)) is None:
            return False
        try:
            side.pipe.send(job_ids, queue, losses)
            sound = self._relay(side.pipe)
        except (EOFError, OSError):
            sound = False
            side.end()
            if not self._node.closing.is_set():
                _log.warning("job %d lost its process (code %s)", job_ids[0], side.process.exitcode)
                with suppress(OutageError), self._node.database.write() as connection:
                    for job_id in job_ids:  # which need not wait for its lease to run out
                        transitions.expire(connection, self._node.name, job_id)
        with self._lock:
            if sound:
                side.idle_since_s = time.monotonic()
            else:
                self._all.discard(side)
        if not sound:
            side.end()
        return sound

    def close(self) -> None:
        """End them all, and hand their jobs back, which counts as no crash."""
        self._retiring.stop()
        with self._lock:
            ended, self._all = self._all, set()
        for side in ended:
            side.end()
        if ended:
            with suppress(OutageError):  # their leases will run out instead
                self._node.database.commit(transitions.hand_back, self._node.name)

    def _take(self, *, inspects: bool) -> _SideProcess | None:
        with self._lock:
            if self._node.closing.is_set():
                return None
            for side in self._all:
                if side.idle_since_s is not None and side.inspects == inspects:
                    side.idle_since_s = None
                    return side
            self._retiring.start()
            self._all.add(side := _SideProcess(self._node, inspects=inspects))
            return side

    def _relay(self, pipe: _Pipe) -> bool:
        while True:
            match pipe.receive():
                case ["publish", messages]:
                    self._node.broker.publish([Message(*each) for each in messages])
                case ["ended", job_id]:
                    self._node.wakeups.wake(job_id)
                case ["log", name, level, text]:
                    logging.getLogger(name).log(level, "%s", text)
                case ["done", sound]:
                    return sound

    def _retire(self) -> None:
        before_s = time.monotonic() - _IDLE_S
        with self._lock:
            idle = {s for s in self._all if s.idle_since_s and s.idle_since_s < before_s}
            self._all -= idle
        for side in idle:
            side.end()


class _ParentBroker(Broker):
    """A side process's way to its parent's broker. It only sends."""

    def __init__(self, pipe: _Pipe) -> None:
        self._pipe = pipe

    def publish(self, messages: Sequence[Message], *, bundle: int = 1) -> None:
        self._pipe.send("publish", [astuple(message) for message in messages])

    def announce_end(self, job_id: int) -> None:
        self._pipe.send("ended", job_id)

    def start(self) -> None:
        raise NotImplementedError("a job adds others through its outcome")

    def head_published_s(self, queue: Queue) -> float | None:
        raise NotImplementedError("only the parent sweeps")

    def check(self) -> None:
        """The process ends with its parent."""

    def close(self) -> None:
        """The pipe closes with the process."""


class _ParentLog(logging.Handler):
    def __init__(self, pipe: _Pipe) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self._pipe.send("log", record.name, record.levelno, self.format(record))


def _work(open_node: Callable[[], Node], end: Any, inspects: bool) -> None:
    # A terminal and systemd signal the whole group, and a stop must not count as a crash.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if not inspects:
        give_way()
    end_with_parent()
    pipe = _Pipe(end)
    logging.basicConfig(format="%(message)s", handlers=[_ParentLog(pipe)], force=True)
    logging.getLogger("sparsight").setLevel(logging.INFO)
    logging.captureWarnings(True)
    node = open_node()
    node.replaceable = True
    node.use_broker(_ParentBroker(pipe))
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send("done", run_jobs(node, *pipe.receive()))
