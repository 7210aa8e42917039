"""A Celery worker on threads of this process, behind a broker that only this process sees."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import Empty
from queue import Queue as Fifo
from typing import Any

from celery.concurrency.thread import TaskPool
from celery.exceptions import WorkerTerminate
from kombu.transport import memory

from .broker import PUBLISHED_HEADER, Broker, celery_app, register_tasks
from .kinds import Queue
from .liveness import LifeLock
from .node import Node
from .runner import run_jobs


class _Mailbox:
    def __init__(self) -> None:
        self.queues: dict[str, Fifo[Any]] = {queue.value: Fifo() for queue in Queue}
        self.stirred = threading.Event()
        self.closed = False


class _Channel(memory.Channel):
    def __init__(self, connection: "Transport", **options: Any) -> None:
        super().__init__(connection, **options)
        self._mailbox = connection.mailbox
        self.queues = connection.mailbox.queues

    def _put(self, queue: str, message: Any, **options: Any) -> None:
        super()._put(queue, message, **options)
        self._mailbox.stirred.set()

    def basic_ack(self, *arguments: Any, **options: Any) -> None:
        super().basic_ack(*arguments, **options)
        self._mailbox.stirred.set()  # a slot is free

    def _get_many(self, queues: Sequence[str], timeout: float | None = None) -> None:
        for queue in sorted(queues):
            with suppress(Empty):
                return self.connection._deliver(self._get(queue), queue)  # pyright: ignore[reportOptionalMemberAccess]
        raise Empty


class Transport(memory.Transport):
    """`memory://`, but woken instead of polled, private to one app, and with inspection first."""

    Channel = _Channel

    def __init__(self, client: Any, **options: Any) -> None:
        self.mailbox: _Mailbox = client.transport_options["mailbox"]
        super().__init__(client, **options)

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        if self.mailbox.closed:
            raise WorkerTerminate
        try:
            self.cycle.get(self._deliver, timeout=timeout)  # pyright: ignore[reportOptionalMemberAccess]
        except Empty:
            self.mailbox.stirred.wait(timeout)
            self.mailbox.stirred.clear()
            raise TimeoutError from None


class _Pool(TaskPool):
    def __init__(self, *arguments: Any, app: Any, **options: Any) -> None:
        super().__init__(*arguments, app=app, **options)
        # Celery finds a task through the thread's current app.
        self.executor = ThreadPoolExecutor(self.limit, "job", initializer=app.set_current)

    def on_terminate(self) -> None:
        self.executor.shutdown(wait=False, cancel_futures=True)


class EmbeddedBroker(Broker):
    def __init__(self, node: Node) -> None:
        self._node = node
        self._mailbox = _Mailbox()
        self._alive = LifeLock(node)
        self.app = celery_app(
            "memory://localhost",
            broker_transport=f"{__name__}:Transport",
            broker_transport_options={"mailbox": self._mailbox},
        )
        register_tasks(partial(self.app.task, shared=False), node.kinds, partial(run_jobs, node))

    def start(self) -> None:
        # One thread more than cores, so that none idles while a commit waits for the disk.
        slots = self._node.settings.concurrency + 1
        self._node.heartbeat.announce(slots, list(Queue))
        worker = self.app.WorkController(  # pyright: ignore[reportCallIssue]
            hostname="embedded@localhost",
            concurrency=slots,
            pool_cls=_Pool,
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        )
        threading.Thread(target=worker.start, name="consumer", daemon=True).start()

    def head_published_s(self, queue: Queue) -> float | None:
        try:
            return self._mailbox.queues[queue].queue[0]["headers"][PUBLISHED_HEADER]
        except IndexError:
            return None

    def announce_end(self, job_id: int) -> None:
        """Waiters in other processes poll."""

    def check(self) -> None:
        """Memory is always there."""

    def close(self) -> None:
        self._mailbox.closed = True
        self._mailbox.stirred.set()
        self._alive.release()
