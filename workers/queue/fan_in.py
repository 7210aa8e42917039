"""Fan-in: move a parent on once its children are done. Workers and the sweeper share this step."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from ...models.store.jobs import transitions
from ...models.store.jobs.records import FLEET, Job, State
from .node import Node


def finished(node: Node, job: Job) -> None:
    """Pass on the news, after the commit that ended `job`."""
    if job.parent_id is None:
        node.wakeups.wake(job.id)
        if node.owner == FLEET or node.replaceable:
            node.broker.announce_end(job.id)
    elif job.owner == node.owner:
        advance(node, job.parent_id)


def advance(node: Node, parent_id: int | None = None) -> None:
    """Look at one waiting parent, or at all of this broker's.

    Call it after a child's commit: inside the transaction, the last two children could each
    see the other as unfinished.
    """
    waiting = node.database.query(transitions.rounds, owner=node.owner, parent_id=parent_id)
    for parent in waiting:
        if parent.unsuccessful and not node.kinds.get(parent.kind).tolerates_failures:
            _fail_with_child(node, parent)
        elif not parent.open:
            messages = node.database.commit(transitions.end_round, parent.id, parent.round)
            node.broker.publish(messages)


def stop_jobs(node: Node, connection: Connection, ids: Sequence[int], **how: Any) -> list[Job]:
    """`transitions.stop`, with each kind's own record of the ending."""
    stopped = transitions.stop(connection, ids, **how)
    for job in stopped:
        run_ended_hook(node, connection, job, job.error or "cancelled")
    return stopped


def run_ended_hook(node: Node, connection: Connection, job: Job, error: str) -> None:
    if job.kind in node.kinds and (ended := node.kinds.get(job.kind).ended):
        ended(connection, job, error)


def _fail_with_child(node: Node, parent: Row[*tuple[Any, ...]]) -> None:
    with node.database.write() as connection:
        child = transitions.first_unsuccessful_child(connection, parent.id, parent.round)
        if child is None:  # retried in the meantime
            return
        stopped = stop_jobs(
            node,
            connection,
            [parent.id],
            state=State.FAILED,
            error=describe_error(child),
            error_type=child.error_type,
        )
    node.heartbeat.supersede({job.id for job in stopped})
    if stopped:
        finished(node, stopped[0])


def describe_error(job: Job, error: str | None = None) -> str:
    """A job's error, led by the `name` in its payload: the file that it was working on."""
    text, name = error or job.error or job.state.value, job.payload.get("name")
    return text if name is None or text.startswith(f"{name}:") else f"{name}: {text}"
