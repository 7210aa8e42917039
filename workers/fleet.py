"""`sparsight worker`: a pool of processes that takes jobs from Redis, with a sweeper beside it."""

import os
from collections.abc import Sequence
from functools import cache

from celery import shared_task

from ..models.errors import UsageError
from ..models.settings import Settings, load_settings
from .broker import register_tasks
from .kinds import Queue
from .runner import run_job
from .service import Service

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
)


@cache
def _own_service() -> Service:
    """A pool process's connections. It is spawned, so its settings come from the environment."""
    return Service(load_settings())


register_tasks(shared_task, lambda *message: run_job(_own_service(), *message))


def run_worker(settings: Settings, *, concurrency: int, queues: Sequence[Queue]) -> int:
    """Work until a signal arrives, finish the running jobs, and return an exit code."""
    if settings.broker_url is None:
        raise UsageError(
            "a separate worker needs SPARSIGHT_BROKER_URL (redis://HOST:6379/0); without it, "
            "each command runs its own"
        )
    # The pool already has a process per core.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    with Service(settings) as service:
        worker = service.broker.app.Worker(  # pyright: ignore[reportCallIssue]
            hostname=f"sparsight@{service.name}",
            concurrency=concurrency,
            queues=[queue.value for queue in queues],
            pool_cls="prefork",
            loglevel="WARNING",
            quiet=True,
            redirect_stdouts=False,
            without_heartbeat=True,
            without_mingle=True,
            without_gossip=True,
        )
        service.heartbeat.announce(concurrency, queues)
        service.sweeper.start()
        worker.start()
        return worker.exitcode or 0
