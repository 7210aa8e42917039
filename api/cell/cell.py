"""Join the handshake to the cameras, the recipes and the record."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any, Self, Unpack

from ...models.store.inspections.recording import NewInspection, Origin
from ...workers.service import Service
from .cameras.camera import Frame
from .cameras.station import Station
from .cell_file import CellFile
from .faults import CellError, Fault
from .handshake import Handshake, Inputs, Outcome, Outputs, Ticket
from .products import Product, Products
from .recorder import Recorder, View, outcome_of
from .viewing import judge_view

_log = logging.getLogger(__name__)


class Cell:
    """Thread-safe. `read` and `write` are the PLC's side, and never wait for a disk or a camera."""

    def __init__(self, service: Service, file: CellFile) -> None:
        self.file = file
        self.listeners: list[Callable[[], object]] = []
        """Called, on any thread, when the outputs may have changed."""
        self._service = service
        self._lock = threading.Lock()
        self._stations = {
            each.name: Station(each, service.settings, file.frame_within_s(each), self._changed)
            for each in file.camera
        }
        self._products = Products(service, file, self._changed)
        self._product = Product(0, {})
        self._recorder = Recorder(service, file.name)
        self._handshake = Handshake(
            self._hold,
            deadline_s=file.deadline_ms / 1000,
            max_in_flight=file.max_in_flight,
            last_trigger=self._recorder.recover(),
        )
        self._parts = ThreadPoolExecutor(4 * file.max_in_flight, "part")
        self._views = ThreadPoolExecutor(2 * file.max_in_flight * len(file.camera), "view")
        self._examiners = ThreadPoolExecutor(service.settings.concurrency, "examiner")
        self._running = ExitStack()

    def __enter__(self) -> Self:
        self._running.callback(self._examiners.shutdown, wait=False, cancel_futures=True)
        self._running.callback(self._recorder.stop)
        for each in (self._products, *self._stations.values()):
            each.start()
            self._running.callback(each.stop)
        self._running.callback(self._views.shutdown)
        self._running.callback(self._parts.shutdown)
        return self

    def __exit__(self, *_: object) -> None:
        """Parts under way are finished and stored first."""
        self._running.close()

    def read(self) -> Outputs:
        loaded = self._products.loaded
        with self._lock:
            number = loaded.number if loaded.versions else 0
            return self._handshake.read(time.monotonic(), loaded_product=number)

    def write(self, **inputs: Unpack[Inputs]) -> None:
        with self._lock:
            ticket = self._handshake.write(time.monotonic(), **inputs)
            self._products.want(self._handshake.product)
            if ticket is not None:
                self._begin(ticket, self._product)
        self._changed()

    def state(self) -> dict[str, Any]:
        """For the dashboard."""
        with self._lock:
            hold, product = self._handshake.hold(), self._handshake.product
            full = len(self._handshake.unread) >= self.file.max_in_flight
        if hold and hold.fault is Fault.OVERRUN and not full:
            hold = None  # a camera is only taking its picture
        return {
            "deadline_ms": self.file.deadline_ms,
            "product": product,
            "hold": hold and {"fault": int(hold.fault), "cause": str(hold)},
            "cameras": [
                {"name": name, "problem": station.problem}
                for name, station in self._stations.items()
            ],
        }

    def _hold(self, number: int) -> CellError | None:
        """The one place that decides whether the cell is ready, and with which versions."""
        product = self._product = self._products.current(number)
        holds = (self._stations[name].hold() for name in product.versions)
        return product.hold or self._recorder.outage or next(filter(None, holds), None)

    def _begin(self, ticket: Ticket, product: Product) -> None:
        shots: dict[str, Future[Frame]] = {}
        if ticket.refusal is None:
            shots = {n: self._stations[n].shoot(ticket.triggered_s) for n in product.versions}
        else:
            for station in self._stations.values():
                station.let_pass(ticket.triggered_s)
        part = self._recorder.open(ticket, list(product.versions))
        views = {}
        for name, version in product.versions.items():
            origin = Origin(part_id=ticket.part_id, line=self.file.name, camera=name)
            views[name] = View(
                version, NewInspection(name=f"{name}-{ticket.number}", origin=origin)
            )
        judging = [
            self._views.submit(
                judge_view, self._service, self._examiners, views[name], shot, part, ticket.due_s
            )
            for name, shot in shots.items()
        ]
        self._parts.submit(self._see_through, ticket, part, views, judging)

    def _see_through(
        self, ticket: Ticket, part: Future[int], views: dict[str, View], judging: list[Future[None]]
    ) -> None:
        if wait([part], ticket.due_s - time.monotonic()).done:
            with self._lock:
                self._handshake.confirm(ticket)
            self._changed()
        wait(judging, ticket.due_s - time.monotonic())
        results = [view.result for view in views.values() if view.result]
        if results and len(results) == len(views):
            offered = outcome_of(results)
        else:
            failures = (view.failure for view in views.values())
            offered = Outcome.of(next(filter(None, failures), None) or self._handshake.late())
        with self._lock:
            outcome = self._handshake.decide(ticket, offered, time.monotonic())
        self._changed()
        if outcome.fault is not Fault.NONE:
            _log.warning("trigger %d: fault %d: %s", ticket.number, outcome.fault, outcome.error)

        def once_judged() -> dict[str, View]:
            wait(judging)
            return views

        self._recorder.close(part, ticket, outcome, once_judged)

    def _changed(self) -> None:
        for listener in list(self.listeners):
            listener()
