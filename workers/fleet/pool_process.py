"""The tasks of a fleet's worker. Celery imports this in the worker and in each pool process."""

import os
import signal
from functools import cache
from typing import Any

from celery import current_app, shared_task
from celery.signals import setup_logging, worker_process_init

from ...models.settings import load_settings
from ..jobs import KINDS
from ..queue.broker import register_tasks
from ..queue.child_process import give_way
from ..queue.runner import run_jobs
from ..service import Service


def _given(name: str) -> Any:
    """What `run_worker` put in the app's configuration for its pool."""
    return getattr(current_app.conf, f"sparsight_{name}")


@cache
def _own_service() -> Service:
    """A pool process is spawned, so its settings come from the environment."""
    service = Service(load_settings(), KINDS, name=_given("worker_name"))
    service.replaceable = True
    return service


@setup_logging.connect
def _keep_our_logs(**_: object) -> None:
    """Celery sets up no logging of its own once this signal has a receiver."""


@worker_process_init.connect
def _prepare(**_: object) -> None:
    if not _given("inspects"):
        give_way()
    _given("configure_logs")()
    # systemd and `timeout` signal the whole group, and a stop must not count as a crash.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _run(job_ids: list[int], queue: str, losses: int) -> None:
    if not run_jobs(_own_service(), job_ids, queue, losses):
        os._exit(1)  # the only way to end the thread that hangs; the worker starts another process


register_tasks(shared_task, KINDS, _run)
