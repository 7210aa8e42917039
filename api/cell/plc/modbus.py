"""The handshake as Modbus TCP registers."""

import asyncio
import logging
import struct
import time
from collections.abc import Callable
from ipaddress import ip_address
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from ..cell import Cell
from ..cell_file import Address, ModbusTable
from ..handshake import Outputs
from .server import PART_ID_LENGTH, cannot_listen, part_id_of

NUMBERS = ("trigger", "product", "acknowledged")
"""The first holding registers."""
PART_ID = range(8, 8 + PART_ID_LENGTH // 2)
_READ_INPUTS = 4
_OF_HOLDING_REGISTERS = (3, 6, 16, 22, 23)
# A PLC that loses its power leaves its connection open, and there is room for only 100.
_SILENCE_S = 600
_log = logging.getLogger(__name__)


class ModbusServer:
    protocol = "Modbus"

    def __init__(self, cell: Cell, table: ModbusTable) -> None:
        self.address = table.listen
        self.heard_s: float | None = None
        self._cell, self._peers = cell, table.peers
        self._refused: str | None = None

    async def start(self) -> None:
        def block(count: int, datatype: DataType) -> list[SimData]:
            return [SimData(0, count=count, datatype=datatype)]

        bits = block(1, DataType.BITS)
        holding = block(PART_ID.stop, DataType.REGISTERS)
        inputs = block(len(Outputs._fields), DataType.REGISTERS)
        # Unit 0 stands for every unit id.
        device = SimDevice(0, (bits, bits, holding, inputs), action=self._access)
        self._server = _Server(device, self.address, self._admits)
        if not await self._server.listen():
            raise cannot_listen(self.address)
        listener: Any = self._server.transport
        self.address = Address(self.address.host, listener.sockets[0].getsockname()[1])

    async def stop(self) -> None:
        await self._server.shutdown()
        await asyncio.sleep(0)  # for its connections to close

    def _admits(self, host: str) -> bool:
        if any(ip_address(host) in network for network in self._peers):
            return True
        if host != self._refused:
            _log.warning("Modbus refused %s, which is not among the peers", host)
        self._refused = host
        return False

    async def _access(
        self, function: int, _: int, first: int, count: int, registers: list[int], values: Any
    ) -> ExcCodes | None:
        """One request is one step of the handshake, so a read never sees half a result."""
        self.heard_s = time.monotonic()
        if function == _READ_INPUTS:
            outputs = self._cell.read()
            registers[: len(outputs)] = outputs
        elif function not in _OF_HOLDING_REGISTERS:
            return ExcCodes.ILLEGAL_FUNCTION
        elif values:
            registers[first : first + count] = values
            words = registers[PART_ID.start : PART_ID.stop]
            written: Any = dict(zip(NUMBERS[first:], values, strict=False))
            if first + count > PART_ID.start:
                written["part_id"] = part_id_of(struct.pack(f">{len(words)}H", *words))
            self._cell.write(**written)
        return None


class _Server(ModbusTcpServer):
    def __init__(self, device: SimDevice, address: Address, admits: Callable[[str], bool]) -> None:
        super().__init__(device, address=address, max_silence=_SILENCE_S)
        self.admits = admits

    def callback_new_connection(self) -> ServerRequestHandler:
        return _Connection(self, None, None, None)


class _Connection(ServerRequestHandler):
    def connection_made(self, transport: Any) -> None:
        server: Any = self.server
        if (peer := transport.get_extra_info("peername")) and server.admits(peer[0]):
            super().connection_made(transport)
        else:
            transport.abort()
