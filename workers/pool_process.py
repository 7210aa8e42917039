"""The tasks of a fleet's worker. Celery imports this in the worker and in each pool process."""

import signal
from functools import cache

from celery import current_app, shared_task
from celery.signals import worker_process_init

from ..models.settings import load_settings
from .broker import register_tasks
from .runner import run_job
from .service import Service


@cache
def _own_service() -> Service:
    """A pool process is spawned, so its settings come from the environment."""
    return Service(load_settings(), name=current_app.conf.sparsight_worker_name)


@worker_process_init.connect
def _leave_stopping_to_the_parent(**_: object) -> None:
    # systemd and `timeout` signal the whole group, and a stop must not count as a crash.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


register_tasks(shared_task, lambda *message: run_job(_own_service(), *message))
