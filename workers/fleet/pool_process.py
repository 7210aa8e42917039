"""The tasks of a fleet's worker. Celery imports this in the worker and in each pool process."""

import faulthandler
import signal
from functools import cache
from typing import Any

from celery import current_app, shared_task
from celery.signals import setup_logging, task_postrun, task_prerun, worker_process_init

from ...models.settings import load_settings
from ..jobs import KINDS
from ..queue.broker import register_tasks
from ..queue.runner import run_jobs
from ..service import Service

_STANDARD_ERROR = 2


def _given(name: str) -> Any:
    """What `run_worker` put in the app's configuration for its pool."""
    return getattr(current_app.conf, f"sparsight_{name}")


@cache
def _own_service() -> Service:
    """A pool process is spawned, so its settings come from the environment."""
    return Service(load_settings(), KINDS, name=_given("worker_name"))


@setup_logging.connect
def _keep_our_logs(**_: object) -> None:
    """Celery sets up no logging of its own once this signal has a receiver."""


@worker_process_init.connect
def _prepare(**_: object) -> None:
    _given("configure_logs")()
    # systemd and `timeout` signal the whole group, and a stop must not count as a crash.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


@task_prerun.connect
def _limit_time(sender: Any, **_: object) -> None:
    """End the process, even inside a kernel, and log where it hung.

    Celery's own limit would leave a timer for each job in the worker's memory until it was due.
    """
    if limit_s := KINDS.get(sender.name.removeprefix("sparsight.")).time_limit_s:
        faulthandler.dump_traceback_later(limit_s, exit=True, file=_STANDARD_ERROR)


@task_postrun.connect
def _lift_limit(**_: object) -> None:
    faulthandler.cancel_dump_traceback_later()


register_tasks(shared_task, KINDS, lambda *message: run_jobs(_own_service(), *message))
