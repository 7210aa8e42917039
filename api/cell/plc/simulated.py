"""A simulated PLC, which plays its side of the handshake over Modbus."""

import struct
import time
from collections.abc import Callable

from pymodbus.client import ModbusTcpClient

from ..cell_file import Address
from ..handshake import MAX_NUMBER, Outputs
from .modbus import NUMBERS, PART_ID
from .server import PART_ID_LENGTH


class SimulatedPlc:
    """Raises pymodbus's errors, or an OSError, when the cell cannot be reached."""

    def __init__(self, address: Address, *, scan_s: float = 0.005) -> None:
        self._client = ModbusTcpClient(address.host, port=address.port, timeout=30, retries=0)
        self._scan_s = scan_s

    def close(self) -> None:
        """The next request connects again."""
        self._client.close()

    def read(self) -> Outputs:
        return Outputs(*self._client.read_input_registers(0, count=len(Outputs._fields)).registers)

    def write(self, **numbers: int) -> None:
        for name, value in numbers.items():
            self._client.write_register(NUMBERS.index(name), value)

    def until(self, holds: Callable[[Outputs], object], timeout_s: float = 90) -> Outputs:
        until_s = time.monotonic() + timeout_s
        while not holds(outputs := self.read()):
            if time.monotonic() > until_s:
                raise TimeoutError(f"the cell stayed at {outputs}")
            time.sleep(self._scan_s)
        return outputs

    def select(self, product: int) -> None:
        self.write(product=product)
        self.until(lambda outputs: outputs.ready and outputs.loaded_product == product)

    def trigger(self, part_id: str = "", number: int | None = None) -> int:
        """By default with the number after the last one taken."""
        number = number or self.read().taken % MAX_NUMBER + 1
        padded = part_id.encode().ljust(PART_ID_LENGTH, b"\0")
        self._client.write_registers(
            PART_ID.start, list(struct.unpack(f">{len(PART_ID)}H", padded))
        )
        self.write(trigger=number)
        return number

    def result(self) -> Outputs:
        """The next result, which it acknowledges."""
        outputs = self.until(lambda outputs: outputs.result)
        self.write(acknowledged=outputs.result)
        return outputs
