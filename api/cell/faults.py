"""Why a part is an error, or why the cell is not ready. The numbers are part of the handshake."""

from enum import IntEnum

from ...models.errors import SparsightError


class Fault(IntEnum):
    NONE = 0
    DEADLINE = 1
    NO_FRAME = 2
    BAD_FRAME = 3
    CAMERA = 4
    STORAGE = 5
    UNKNOWN_PRODUCT = 6
    LOADING = 7
    OVERRUN = 8
    INSPECTION = 9
    RESTART = 10
    RECIPE = 11
    MASTER_CHECK = 12


class CellError(SparsightError):
    """A fault code for the PLC, and its cause in words."""

    def __init__(self, fault: Fault, message: object) -> None:
        super().__init__(message)
        self.fault = fault
