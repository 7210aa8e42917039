"""Give up on a job that hangs. No thread can be killed, so it runs on one that can be left."""

import faulthandler
import logging
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

from ...models.errors import SparsightError

T = TypeVar("T")
_log = logging.getLogger(__name__)
_own = threading.local()
_STANDARD_ERROR = 2


class HungError(SparsightError):
    """A job that was given up at its time limit. Its thread may still be running."""


def run_within(limit_s: float, work: Callable[[], T]) -> T:
    """`work()`, or HungError. The same thread serves each call from one thread, until it hangs."""
    if getattr(_own, "executor", None) is None:
        _own.executor = ThreadPoolExecutor(1, "limited job")
        _own.thread_id = _own.executor.submit(threading.get_ident).result()
    future = _own.executor.submit(work)
    if wait([future], limit_s).done:
        return future.result()
    stack = traceback.format_stack(sys._current_frames()[_own.thread_id])
    _log.error("a job hung for %g s in\n%s", limit_s, "".join(stack))
    _own.executor.shutdown(wait=False)
    _own.executor = None
    raise HungError(f"it did not finish within {limit_s:g} s, and was given up")


@contextmanager
def exiting_after(limit_s: float) -> Iterator[None]:
    """End the process and log where it hung, even if that holds the interpreter's lock.

    Celery's own limit would leave a timer for each job in the worker's memory until it was due.
    """
    faulthandler.dump_traceback_later(limit_s, exit=True, file=_STANDARD_ERROR)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
