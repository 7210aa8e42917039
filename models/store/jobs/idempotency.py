"""Idempotency keys for requests that start a job."""

from collections.abc import Callable
from contextlib import suppress

import sqlalchemy as sa

from ..database import Database, upsert
from ..errors import ConflictError, OutageError
from ..tables.access import job_requests
from ..tables.base import Clock

# Submitting takes milliseconds, so a reservation this old belongs to a server that died.
_ABANDONED_AFTER_S = 60


def submit_once(database: Database, key: str, digest: str, submit: Callable[[], int]) -> int:
    """The job that `key` has already started, or else the one that `submit` starts now."""
    own = job_requests.c
    with database.write() as connection:
        abandoned = own.job_id.is_(None) & (own.reserved_s < Clock() - _ABANDONED_AFTER_S)
        connection.execute(job_requests.delete().where(own.name == key, abandoned))
        reserve = upsert(connection, job_requests).values(
            name=key, digest=digest, reserved_s=Clock()
        )
        if connection.scalar(reserve.on_conflict_do_nothing().returning(own.name)) is None:
            earlier = connection.execute(sa.select(job_requests).where(own.name == key)).first()
            if earlier is not None and earlier.digest != digest:
                raise ConflictError(f"the idempotency key {key!r} was used for another request")
            if earlier is None or earlier.job_id is None:
                raise OutageError(f"a request with the idempotency key {key!r} is under way")
            return earlier.job_id
    outcome: sa.Delete | sa.Update = job_requests.delete()
    try:
        job_id = submit()
        outcome = job_requests.update().values(job_id=job_id)
        return job_id
    finally:
        # A job that was accepted must be answered as such, even if this cannot be noted.
        with suppress(OutageError), database.write() as connection:
            connection.execute(outcome.where(own.name == key))
