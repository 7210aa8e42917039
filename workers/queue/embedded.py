"""A Celery worker on threads of this process, behind a broker that only this process sees.

Inspections have slots of their own. In a process that runs a line, each other job, and each suspect
of a crash, goes on from its thread to a side process.
"""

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

from ...models.monitoring.alarms import STALL_S
from ...models.store.errors import OutageError
from .broker import PUBLISHED_HEADER, Broker, celery_app, register_tasks
from .kinds import Queue
from .liveness import LifeLock
from .node import Node
from .runner import run_jobs
from .side_processes import SideProcesses
from .stall import StallClock


class _Mailbox:
    def __init__(self) -> None:
        self.queues: dict[str, Fifo[Any]] = {queue.value: Fifo() for queue in Queue}
        self.stirred = threading.Event()
        self.closed = False
        self.inspection_slots = self.other_slots = 0
        self.delivered: dict[str, str] = {}
        """The queue of each message that holds a slot, by its tag."""

    def has_slot(self, queue: str) -> bool:
        held = list(self.delivered.values())
        inspections = held.count(Queue.INSPECT)
        if queue == Queue.INSPECT:
            return inspections < self.inspection_slots
        return len(held) - inspections < self.other_slots

    def free_slot(self, tag: str) -> None:
        self.delivered.pop(tag, None)
        self.stirred.set()


class _Channel(memory.Channel):
    def __init__(self, connection: "Transport", **options: Any) -> None:
        super().__init__(connection, **options)
        self._mailbox = connection.mailbox
        self.queues = connection.mailbox.queues

    def _put(self, queue: str, message: Any, **options: Any) -> None:
        super()._put(queue, message, **options)
        self._mailbox.stirred.set()

    def basic_ack(self, delivery_tag: str, multiple: bool = False) -> None:
        super().basic_ack(delivery_tag, multiple)
        self._mailbox.free_slot(delivery_tag)

    def basic_reject(self, delivery_tag: str, requeue: bool = False) -> None:
        super().basic_reject(delivery_tag, requeue)
        self._mailbox.free_slot(delivery_tag)

    def _get_many(self, queues: Sequence[str], timeout: float | None = None) -> None:
        for queue in filter(self._mailbox.has_slot, sorted(queues)):
            with suppress(Empty):
                message = self._get(queue)
                self._mailbox.delivered[message["properties"]["delivery_tag"]] = queue
                return self.connection._deliver(message, queue)  # pyright: ignore[reportOptionalMemberAccess]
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
        self._side_processes = SideProcesses(node)
        self._stall = StallClock()
        self._hung = False
        self._suspects: set[tuple[int, int]] = set()
        self.app = celery_app(
            "memory://localhost",
            broker_transport=f"{__name__}:Transport",
            broker_transport_options={"mailbox": self._mailbox},
        )
        register_tasks(partial(self.app.task, shared=False), node.kinds, self._handle)

    def start(self) -> None:
        # One thread more than cores, so that none idles while a commit waits for the disk.
        slots = self._mailbox.inspection_slots = self._node.settings.concurrency + 1
        self._mailbox.other_slots = slots - 1 if self._node.runs_a_line else slots
        self._node.heartbeat.announce(slots, list(Queue))
        worker = self.app.WorkController(  # pyright: ignore[reportCallIssue]
            hostname="embedded@localhost",
            concurrency=slots + self._mailbox.other_slots,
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
        stalled_s = self._stall.stalled_s()
        if stalled_s > min(STALL_S, self._node.settings.inspection_limit_s / 2):
            text = f"inspection is stalled: no image has been judged for {stalled_s:.0f} s"
            raise OutageError(text, cause="worker")

    def close(self) -> None:
        self._mailbox.closed = True
        self._mailbox.stirred.set()
        self._side_processes.close()
        self._alive.release()

    def _handle(self, job_ids: Sequence[int], queue: str, losses: int) -> None:
        # While a suspect waits for its turn, the sweeper takes its message for lost.
        if (suspect := (job_ids[0], losses)) in self._suspects:
            return
        if losses:
            self._suspects.add(suspect)
        try:
            if queue == Queue.INSPECT:
                self._stall.timing(partial(self._run, job_ids, queue, losses))
            else:
                self._run(job_ids, queue, losses)
        finally:
            self._suspects.discard(suspect)

    def _run(self, job_ids: Sequence[int], queue: str, losses: int) -> bool:
        harmless = queue == Queue.INSPECT and not losses
        # After one hang, the next is met in a process that can be killed.
        if self._hung or (self._node.runs_a_line and not harmless):
            return self._side_processes.run(job_ids, queue, losses)
        sound = run_jobs(self._node, job_ids, queue, losses)
        self._hung |= not sound
        return sound
