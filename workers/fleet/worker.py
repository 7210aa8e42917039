"""`sparsight worker`: a pool of processes that takes jobs from Redis, with a sweeper beside it."""

import logging
import os
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from celery import signals
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown

from ...models.errors import UsageError
from ...models.settings import Settings
from ...models.store.errors import OutageError
from ...models.store.jobs import transitions
from ..jobs import KINDS
from ..maintenance.background import background
from ..periodic import Periodic
from ..queue.kinds import Queue
from ..service import Service
from .companion import Companion

_log = logging.getLogger(__name__)
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)
_GRACE_S = 2.0


class _Consumer(Consumer):
    def ensure_connected(self, conn: Any) -> Any:
        # Celery's own pauses grow to 30 s, for which a line would stand after Redis is back.
        def warn(error: Exception, pause_s: float) -> None:
            if pause_s < 1:
                _log.warning("the broker is unavailable: %s", error)

        pauses = {"interval_start": 0.5, "interval_step": 0.5, "interval_max": 2}
        conn.ensure_connection(warn, callback=maybe_shutdown, **pauses)
        return super().ensure_connected(conn)


def run_worker(
    settings: Settings,
    *,
    concurrency: int,
    queues: Sequence[Queue],
    configure_logs: Callable[[], None],
) -> int:
    """Work until a signal arrives, finish or hand back what runs, and return an exit code.

    Inspections get `concurrency` processes of their own, and the other queues as many.
    Each pool process calls `configure_logs` too, so it must be importable by name.
    """
    if settings.broker_url is None:
        raise UsageError(
            "a separate worker needs SPARSIGHT_BROKER_URL (redis://HOST:6379/0); without it, "
            "each command runs its own"
        )
    # The pool already has a process per core.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    configure_logs()
    others = [queue for queue in queues if queue is not Queue.INSPECT]
    shared = Queue.INSPECT in queues and bool(others)
    with Service(settings, KINDS) as service, background(service), ExitStack() as running:
        if shared:
            work = partial(_accompany, settings, service.name, concurrency, others, configure_logs)
            companion = Companion(service.broker, others, work)
            signals.worker_shutting_down.connect(lambda **_: companion.dismiss(), weak=False)
            companion.start()
            running.callback(companion.stop)

        def on_ready(**_: object) -> None:
            service.heartbeat.announce(concurrency, queues)
            _log.info("worker %s takes %d jobs at a time", service.name, concurrency)

        signals.worker_ready.connect(on_ready, weak=False)
        service.sweeper.start()
        return _run_pool(
            service, concurrency, [Queue.INSPECT] if shared else queues, configure_logs
        )


def _accompany(
    settings: Settings,
    name: str,
    concurrency: int,
    queues: Sequence[Queue],
    configure_logs: Callable[[], None],
) -> None:
    configure_logs()
    with Service(settings, KINDS, name=name) as service:
        _run_pool(service, concurrency, queues, configure_logs)


def _run_pool(
    service: Service, concurrency: int, queues: Sequence[Queue], configure_logs: Callable[[], None]
) -> int:
    # Its advice is for Celery's own command line.
    warnings.simplefilter("ignore", SecurityWarning)
    service.broker.app.conf.update(
        include=[f"{__package__}.pool_process"],
        sparsight_worker_name=service.name,
        sparsight_inspects=Queue.INSPECT in queues,
        sparsight_configure_logs=configure_logs,
    )
    worker = service.broker.app.Worker(  # pyright: ignore[reportCallIssue]
        hostname=f"sparsight@{service.name}",
        concurrency=concurrency,
        queues=[queue.value for queue in queues],
        pool_cls="prefork",
        consumer_cls=_Consumer,
        quiet=True,
        redirect_stdouts=False,
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    )
    # About a setting that is deliberate here. Building the worker turns this warning on.
    warnings.simplefilter("ignore", CPendingDeprecationWarning)
    _retry_crashes_at_once(service)
    asked_to_stop = _hand_back_on_stop(service)
    worker.start()
    return 0 if asked_to_stop.is_set() else worker.exitcode or 0


def _retry_crashes_at_once(service: Service) -> None:
    """The worker sees a pool process die, so that job need not wait for its lease to run out."""

    def expire(job_id: int) -> None:
        with suppress(OutageError), service.database.write() as connection:
            transitions.expire(connection, service.name, job_id)

    def on_failure(args: Sequence[Any], **_: object) -> None:
        # Off Celery's loop, which a slow database would stall.
        threading.Thread(target=expire, args=args[:1], daemon=True).start()

    signals.task_failure.connect(on_failure, weak=False)


def _hand_back_on_stop(service: Service) -> threading.Event:
    """Celery waits for running jobs. One that was handed back stops at its next progress note."""

    def hand_back() -> None:
        service.database.commit(transitions.hand_back, service.name, but_queue=Queue.INSPECT)

    def on_signal(**_: object) -> None:
        if not asked.is_set():
            asked.set()
            Periodic("hand-back", hand_back, _GRACE_S).start()

    asked = threading.Event()
    signals.worker_shutting_down.connect(on_signal, weak=False)
    return asked
