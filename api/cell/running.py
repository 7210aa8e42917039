"""Start a cell with its PLC servers, and stop it."""

import asyncio
import hashlib
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from ...models.errors import UsageError
from ...models.store.errors import OutageError
from ...models.store.parts.cells import save_state
from ...workers.examination import inspecting_version
from ...workers.periodic import Periodic
from ...workers.service import Service
from .cameras import driver_of
from .cell import Cell
from .cell_file import Address, CellFile
from .extra import needing_the_extra
from .plc.server import PlcServer

_log = logging.getLogger(__name__)


@contextmanager
def running_cell(service: Service, file: CellFile) -> Iterator[dict[str, Address]]:
    """Yield where each protocol listens. The service needs an embedded worker."""
    _check(service, file)
    service.runs_a_line = True
    with ExitStack() as running:
        running.enter_context(_alone(service, file))
        service.start()
        cell = running.enter_context(Cell(service, file))
        servers = _servers(service, cell)
        running.enter_context(_serving(servers))
        report = _Report(service, cell, servers)
        running.callback(report.stopped)
        reporting = Periodic("cell's report", report.running, 1.0)
        reporting.start()
        running.callback(reporting.stop)
        yield {server.protocol: server.address for server in servers}


def _check(service: Service, file: CellFile) -> None:
    if not (file.modbus or file.opcua):
        raise UsageError("no PLC could reach this cell: add a table [modbus] or [opcua]")
    for camera in file.camera:
        driver_of(camera)
    # One product whose recipe is gone must not stop the others after a reboot.
    faults = {}
    for product in file.product:
        try:
            for recipe in product.recipes.values():
                inspecting_version(service, recipe)
        except UsageError as error:
            faults[product.number] = f"product {product.number}: {error}"
    if len(faults) == len(file.product):
        raise UsageError("; ".join(faults.values()) or "the cell has no [[product]]: add one")
    for fault in faults.values():
        _log.warning("%s", fault)


@contextmanager
def _alone(service: Service, file: CellFile) -> Iterator[None]:
    """A second start would take the first one's open parts for those of a crash."""
    name = hashlib.sha256(file.name.encode()).hexdigest()[:16]
    try:
        held = FileLock(service.settings.folder("locks") / f"cell-{name}").acquire(blocking=False)
    except Timeout:
        raise UsageError(f"the cell {file.name!r} is running already") from None
    with held:
        yield


def _servers(service: Service, cell: Cell) -> list[PlcServer]:
    servers: list[PlcServer] = []
    with needing_the_extra():
        if cell.file.modbus:
            from .plc.modbus import ModbusServer

            servers.append(ModbusServer(cell, cell.file.modbus))
        if cell.file.opcua:
            from .plc.opcua import OpcUaServer

            servers.append(OpcUaServer(cell, cell.file.opcua, service))
    return servers


@contextmanager
def _serving(servers: list[PlcServer]) -> Iterator[None]:
    with ExitStack() as running:
        loop = asyncio.new_event_loop()
        running.callback(loop.close)
        thread = threading.Thread(target=loop.run_forever, name="PLC", daemon=True)
        thread.start()
        running.callback(thread.join)
        running.callback(loop.call_soon_threadsafe, loop.stop)
        for server in servers:
            asyncio.run_coroutine_threadsafe(server.start(), loop).result()
            running.callback(
                lambda s=server: asyncio.run_coroutine_threadsafe(s.stop(), loop).result()
            )
        yield


class _Report:
    """Tells the dashboard, and the log, how the cell is."""

    def __init__(self, service: Service, cell: Cell, servers: list[PlcServer]) -> None:
        self._service, self._cell, self._servers = service, cell, servers
        self._said: str | None = None

    def running(self) -> None:
        state = self._cell.state()
        said = f"not ready: {state['hold']['cause']}" if state["hold"] else "ready"
        if said != self._said:
            _log.info("%s is %s", self._cell.file.name, said)
            self._said = said
        state["plc"] = [
            {"protocol": s.protocol, "silent_s": s.heard_s and time.monotonic() - s.heard_s}
            for s in self._servers
        ]
        self._save(state)

    def stopped(self) -> None:
        with suppress(OutageError):
            self._save(self._cell.state() | {"plc": [], "stopped": True})

    def _save(self, state: dict[str, object]) -> None:
        with self._service.database.write(synced=False) as connection:
            save_state(connection, self._cell.file.name, state)
