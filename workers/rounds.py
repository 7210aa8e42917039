"""Fan-in: move a parent on once its children are done. Workers and the sweeper share this step."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row

from ..models.store import transitions
from ..models.store.jobs import Job, State
from .kinds import KINDS, get_kind

if TYPE_CHECKING:
    from .service import Service


def advance(service: "Service", parent_id: int | None = None) -> None:
    """Look at one waiting parent, or at all of this broker's.

    Call it after a child's commit: inside the transaction, the last two children could each
    see the other as unfinished.
    """
    with service.database.read() as connection:
        waiting = transitions.rounds(connection, owner=service.owner, parent_id=parent_id)
    for parent in waiting:
        if parent.unsuccessful and not get_kind(parent.kind).tolerates_failures:
            _fail_with_child(service, parent)
        elif not parent.open:
            with service.database.write() as connection:
                messages = transitions.end_round(connection, parent.id, parent.round)
            service.broker.publish(messages)


def stop_jobs(connection: Connection, ids: Sequence[int], **how: Any) -> list[Job]:
    """`transitions.stop`, with each kind's own record of the ending."""
    stopped = transitions.stop(connection, ids, **how)
    for job in stopped:
        run_ended_hook(connection, job, job.error or "cancelled")
    return stopped


def run_ended_hook(connection: Connection, job: Job, error: str) -> None:
    if job.kind in KINDS and (ended := get_kind(job.kind).ended):
        ended(connection, job, error)


def _fail_with_child(service: "Service", parent: Row[*tuple[Any, ...]]) -> None:
    with service.database.write() as connection:
        child = transitions.first_unsuccessful_child(connection, parent.id, parent.round)
        if child is None:  # retried in the meantime
            return
        stopped = stop_jobs(
            connection,
            [parent.id],
            state=State.FAILED,
            error=describe_error(child),
            error_type=child.error_type,
        )
    service.heartbeat.supersede({job.id for job in stopped})
    if stopped:
        service.finished(stopped[0])


def describe_error(job: Job, error: str | None = None) -> str:
    """A job's error, led by the `name` in its payload: the file that it was working on."""
    text, name = error or job.error or job.state.value, job.payload.get("name")
    return text if name is None or text.startswith(f"{name}:") else f"{name}: {text}"
