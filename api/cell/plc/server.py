"""What every protocol's server offers."""

from typing import Protocol

from ....models.errors import UsageError
from ..cell_file import Address

PART_ID_LENGTH = 32


class PlcServer(Protocol):
    protocol: str
    address: Address
    """With the real port, once it has started."""
    heard_s: float | None
    """When a PLC last read or wrote."""

    async def start(self) -> None: ...

    async def stop(self) -> None: ...


def part_id_of(sent: bytes) -> str:
    """Up to the first zero, without the spaces that pad it. Other bytes than ASCII are escaped."""
    text = sent[:PART_ID_LENGTH].partition(b"\0")[0].strip(b" ")
    return "".join(chr(byte) if 32 <= byte < 127 else f"\\x{byte:02x}" for byte in text)


def cannot_listen(address: Address) -> UsageError:
    return UsageError(
        f"cannot listen on {address}: the port is in use or needs privileges, or this computer "
        "has no such address"
    )
