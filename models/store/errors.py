"""What can go wrong with the record, apart from wrong usage."""

from ..errors import SparsightError, UsageError


class OutageError(SparsightError):
    """The database or the storage cannot be used just now. Trying again later may work."""

    code = "unavailable"


class DiskFullError(OutageError):
    """A file or a row could not be written for want of room."""


class DamagedFileError(SparsightError):
    """A stored file no longer holds the bytes that it is named after."""

    code = "damaged_file"


class NotFoundError(UsageError):
    """No recipe, version, job, inspection or stored file goes by that name."""

    code = "not_found"


class ConflictError(UsageError):
    """The request contradicts what is already stored."""

    code = "conflict"
