"""What can go wrong with the record, apart from wrong usage."""

from ..errors import SparsightError, UsageError


class OutageError(SparsightError):
    """The database or the storage cannot be used just now. Trying again later may work."""

    code = "unavailable"


class NotFoundError(UsageError):
    """No recipe, version, job, inspection or stored file goes by that name."""

    code = "not_found"


class ConflictError(UsageError):
    """The request contradicts what is already stored."""

    code = "conflict"
