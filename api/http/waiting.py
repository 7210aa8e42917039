"""Hold a request until its jobs end, without holding a thread."""

import asyncio
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TypeVar

from sqlalchemy import Connection

from ...models.store.errors import OutageError
from .context import Context

T = TypeVar("T")
# A worker's call wakes the request at once. Looking as well covers calls that get lost.
_LOOK_EVERY_S = 0.5


async def outcome(
    here: Context, job_ids: Collection[int], look: Callable[[Connection], T | None], wait_s: float
) -> T | None:
    """The first value that `look` finds, or None once the time is up or the server stops.

    An outage is sat out: the jobs are accepted, and a 503 would say that they are not.
    """
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    deadline_s = time.monotonic() + wait_s

    def wake() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(woken.set)

    with here.service.wakeups.watching(job_ids, wake):
        while True:
            woken.clear()
            with suppress(OutageError):
                if (found := await here.read(look)) is not None:
                    return found
            left_s = min(deadline_s, here.stop_by_s) - time.monotonic()
            if left_s <= 0:
                return None
            with suppress(TimeoutError):
                async with asyncio.timeout(min(_LOOK_EVERY_S, left_s)):
                    await woken.wait()
