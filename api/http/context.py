"""What every route works with."""

import asyncio
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from ...workers.ingest.gate import Gate, Limits
from ...workers.pictures.inspections import Picture, Pictures
from ...workers.service import Service

T = TypeVar("T")
_LINE_THREADS = 12
# Many, so that a picture from the cache seldom waits behind those that are still to be drawn.
_PICTURE_THREADS = 40


class Context:
    def __init__(self, service: Service, limits: Limits) -> None:
        self.service = service
        self.limits = limits
        self.gate = Gate(service, limits)
        self.pictures = Pictures(service)
        self.uploads = 0
        """Request bodies now held. Only the event loop's thread touches it."""
        self.stop_by_s = math.inf
        """Once the server is stopping, when requests that wait must answer."""
        self._line_threads = ThreadPoolExecutor(_LINE_THREADS, "line")
        self._storing_threads = ThreadPoolExecutor(_LINE_THREADS, "storing")
        self._picture_threads = ThreadPoolExecutor(_PICTURE_THREADS, "picture")

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """Short blocking work, on threads that galleries and exports cannot crowd out."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._line_threads, _as_caller(work), *arguments)

    async def store(self, work: Callable[..., T], *arguments: Any) -> T:
        """Work that waits for the storage, which must not hold up probes, tokens and pages."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._storing_threads, _as_caller(work), *arguments)

    async def draw(self, picture: Callable[..., Picture], *arguments: Any) -> Picture:
        """Pictures are drawn one at a time, so they queue on threads that nothing else needs."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._picture_threads, picture, *arguments)

    async def read(self, query: Callable[..., T], *arguments: Any) -> T:
        """`query(connection, *arguments)` on one of the threads of `run`."""
        return await self.run(lambda: self.service.database.query(query, *arguments))


def _as_caller(work: Callable[..., T]) -> Callable[..., T]:
    """So that the audit trail knows on another thread who is acting."""
    context = copy_context()
    return lambda *arguments: context.run(work, *arguments)


async def _context(request: Request) -> Context:
    return request.app.state.context


Here = Annotated[Context, Depends(_context)]
