"""Decode a training's next images on other threads, while it works on the last one."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def reading_ahead(
    load: Callable[[int], T], count: int, *, ahead: int
) -> Iterator[Callable[[int], T]]:
    """`load`, but a pass in order finds its next `ahead` items under way.

    What was asked for out of order is skipped in that pass, since the caller may have kept it.
    """
    unread: dict[int, None] = {}
    started: dict[int, Future[T]] = {}
    lock = threading.Lock()
    pool = ThreadPoolExecutor(max(ahead, 1), "reader")

    def read(index: int) -> T:
        with lock:
            if not unread:
                unread.update(dict.fromkeys(range(count)))
            in_order = index == next(iter(unread))
            unread.pop(index, None)
            for later in islice(unread, ahead if in_order else 0):
                if later not in started:
                    started[later] = pool.submit(load, later)
            future = started.pop(index, None)
        return load(index) if future is None else future.result()

    try:
        yield read
    finally:
        pool.shutdown(cancel_futures=True)
