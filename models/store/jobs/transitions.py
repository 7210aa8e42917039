"""Every change of a job's state, each a conditional update that is safe to race and to repeat.

Functions that queue a job return its `Message`, to be published after the commit.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from ..audit.actors import current_actor
from ..tables.base import Clock, utc_now
from ..tables.jobs import job_files, jobs, workers
from .records import JOB_COLUMNS, OPEN, UNSUCCESSFUL, Job, Message, NewJob, State, job_of

_own = jobs.c
_MESSAGE = (_own.id, _own.kind, _own.queue, _own.losses, _own.published_s)
_HELD = sa.and_(
    _own.id == sa.bindparam("held_id"),
    _own.attempt == sa.bindparam("held_attempt"),
    _own.state == State.RUNNING,
)
_LEASE = Clock() + sa.bindparam("lease_s", type_=sa.Double())

# Built once: an inspection runs each of these, and building costs more than running.
_INSERT = (
    jobs.insert()
    .values(state=State.QUEUED, published_s=Clock())
    .returning(*_MESSAGE, sort_by_parameter_order=True)
)
_CLAIM = (
    jobs.update()
    .where(
        _own.id == sa.bindparam("target"),
        _own.state == State.QUEUED,
        _own.owner == sa.bindparam("claimant"),
        # A message from before a crash must not start a suspect in company.
        _own.losses <= sa.bindparam("known_losses"),
    )
    .values(
        state=State.RUNNING,
        attempt=_own.attempt + 1,
        lease_until_s=_LEASE,
        started_at=sa.func.coalesce(
            _own.started_at, sa.bindparam("now", type_=_own.started_at.type)
        ),
    )
    .returning(*JOB_COLUMNS)
)
_UPDATE_HELD = jobs.update().where(_HELD)
_RENEW = _UPDATE_HELD.values(lease_until_s=_LEASE)

_children = jobs.alias("children")


def _has_child(states: Collection[State]) -> sa.Exists:
    return sa.exists().where(
        _children.c.parent_id == _own.id,
        _children.c.parent_round == _own.round,
        _children.c.state.in_(states),
    )


_ROUNDS = sa.select(
    _own.id,
    _own.kind,
    _own.round,
    _has_child(OPEN).label("open"),
    _has_child(UNSUCCESSFUL).label("unsuccessful"),
).where(_own.state == State.WAITING)
_ROUND_OF_ONE = _ROUNDS.where(_own.id == sa.bindparam("target"))

# Built once: every process polls with these.
_OWNED = _own.owner == sa.bindparam("owner")
_ROUNDS_OF_OWNER = _ROUNDS.where(_OWNED)
_EXPIRED = sa.select(*JOB_COLUMNS).where(
    _own.state == State.RUNNING, _OWNED, _own.lease_until_s < Clock()
)
_OVERDUE = (
    sa.select(_own.id)
    .where(
        _own.state == State.QUEUED,
        _OWNED,
        _own.queue == sa.bindparam("queue"),
        _own.published_s < sa.bindparam("before_s"),
    )
    .order_by(_own.published_s)
    .limit(sa.bindparam("limit", type_=sa.Integer()))
)
_CLOCK = sa.select(Clock())


def add_jobs(
    connection: sa.Connection,
    new: Sequence[NewJob],
    *,
    queues: Mapping[str, str],
    owner: str,
    parent: Job | None = None,
) -> list[Message]:
    """Queue jobs, each on the queue of its kind. Messages come in the same order."""
    if not new:
        return []
    rows = [
        {
            "kind": job.kind,
            "queue": queues[job.kind],
            "owner": owner,
            "payload": job.payload,
            "actor": None if job.kind == "inspect" else vars(current_actor()),
            "recipe": job.recipe or (parent and parent.recipe),
            "version_id": job.version_id or (parent and parent.version_id),
            "parent_id": parent and parent.id,
            "parent_round": parent and parent.round + 1,
        }
        for job in new
    ]
    messages = _messages(connection.execute(_INSERT, rows))
    files = [
        {"job_id": message.id, "key": key}
        for message, job in zip(messages, new, strict=True)
        for key in set(job.files)
    ]
    if files:
        connection.execute(job_files.insert(), files)
    return messages


def claim(
    connection: sa.Connection, job_id: int, *, losses: int, owner: str, worker: str, lease_s: float
) -> Job | None:
    """Take a queued job. None means that the message was a duplicate or is out of date."""
    values = {"target": job_id, "known_losses": losses, "claimant": owner, "now": utc_now()}
    row = connection.execute(_CLAIM, values | {"worker": worker, "lease_s": lease_s}).first()
    return None if row is None else job_of(row)


def renew(connection: sa.Connection, job: Job, lease_s: float, **values: Any) -> bool:
    """Extend the lease. False, here and below, means that this attempt no longer holds the job."""
    return _change(connection, _RENEW, job, lease_s=lease_s, **values)


def succeed(connection: sa.Connection, job: Job, result: Any) -> bool:
    values = {"state": State.DONE, "progress": 1.0, "stage": None, "finished_at": utc_now()}
    return _change(connection, _UPDATE_HELD, job, result=result, **values)


def set_result(connection: sa.Connection, job: Job, result: Any) -> None:
    """For a result known only after `succeed`, in the same transaction."""
    connection.execute(jobs.update().where(_own.id == job.id), {"result": result})


def fail(connection: sa.Connection, job: Job, error: str, error_type: str) -> bool:
    values = {"state": State.FAILED, "stage": None, "finished_at": utc_now()}
    return _change(connection, _UPDATE_HELD, job, error=error, error_type=error_type, **values)


def begin_round(
    connection: sa.Connection,
    job: Job,
    *,
    memo: Any,
    stage: str | None,
    progress: tuple[float, float],
) -> bool:
    values = {"state": State.WAITING, "round": job.round + 1, "memo": memo, "stage": stage}
    span = {"progress": progress[0], "progress_after_round": progress[1]}
    # A step that ended is cleared of suspicion, so a long run does not add up unrelated crashes.
    return _change(connection, _UPDATE_HELD, job, losses=0, **values, **span)


def release(connection: sa.Connection, job: Job, why: str | None, *, lost: bool = False) -> bool:
    """Put a running job back for the sweeper to publish. Only a `lost` attempt counts."""
    values = {"state": State.QUEUED, "published_s": 0.0, "losses": job.losses + lost}
    return _change(connection, _UPDATE_HELD, job, stage=why, **values)


def expire(connection: sa.Connection, worker: str, job_id: int | None = None) -> None:
    """End a worker's leases now, or one of them, because their process is known to be dead."""
    held = [_own.state == State.RUNNING, _own.worker == worker]
    if job_id is not None:
        held.append(_own.id == job_id)
    connection.execute(jobs.update().where(*held), {"lease_until_s": 0.0})


def hand_back(connection: sa.Connection, worker: str, *, but_queue: str | None = None) -> None:
    """`release` the jobs of a worker that is stopping."""
    held = [_own.state == State.RUNNING, _own.worker == worker]
    if but_queue is not None:
        held.append(_own.queue != but_queue)
    connection.execute(jobs.update().where(*held), {"state": State.QUEUED, "published_s": 0.0})


def expired(connection: sa.Connection, owner: str, *, lock: bool = False) -> list[Job]:
    query = _EXPIRED.with_for_update(skip_locked=True, key_share=True) if lock else _EXPIRED
    return [job_of(row) for row in connection.execute(query, {"owner": owner})]


def overdue(
    connection: sa.Connection, owner: str, queue: str, *, published_before_s: float, limit: int
) -> list[int]:
    values = {"owner": owner, "queue": queue, "before_s": published_before_s, "limit": limit}
    return list(connection.scalars(_OVERDUE, values))


def republish(
    connection: sa.Connection, ids: Sequence[int], *, published_before_s: float
) -> list[Message]:
    """Of several sweepers that found the same jobs, one gets each message."""
    return _queue(
        connection,
        _own.id.in_(ids),
        _own.state == State.QUEUED,
        _own.published_s < published_before_s,
    )


def rounds(
    connection: sa.Connection, *, owner: str | None = None, parent_id: int | None = None
) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """Waiting parents (id, kind, round), and whether any child is `open` or `unsuccessful`."""
    if parent_id is not None:
        return connection.execute(_ROUND_OF_ONE, {"target": parent_id}).all()
    return connection.execute(_ROUNDS_OF_OWNER, {"owner": owner}).all()


def end_round(connection: sa.Connection, parent_id: int, round: int) -> list[Message]:
    """Queue the parent's next step, unless someone else already has."""
    return _queue(
        connection,
        _own.id == parent_id,
        _own.state == State.WAITING,
        _own.round == round,
        ~_has_child(OPEN),
        progress=_own.progress_after_round,
    )


def first_unsuccessful_child(connection: sa.Connection, parent_id: int, round: int) -> Job | None:
    query = sa.select(*JOB_COLUMNS).where(
        _own.parent_id == parent_id, _own.parent_round == round, _own.state.in_(UNSUCCESSFUL)
    )
    row = connection.execute(query.order_by(_own.state.desc(), _own.id).limit(1)).first()
    return None if row is None else job_of(row)


def stop(
    connection: sa.Connection,
    ids: Sequence[int],
    *,
    state: State = State.CANCELLED,
    error: str = "cancelled",
    error_type: str | None = None,
) -> list[Job]:
    """End open jobs from outside, and cancel their open descendants. Returns all of them."""
    stopped: list[Job] = []
    values = {"state": state, "error": error, "error_type": error_type, "stage": None}
    chosen = _own.id.in_(ids)
    while True:
        update = jobs.update().where(chosen, _own.state.in_(OPEN)).returning(*JOB_COLUMNS)
        level = [
            job_of(row) for row in connection.execute(update, values | {"finished_at": utc_now()})
        ]
        stopped += level
        if not (parents := [job.id for job in level if job.round]):
            return stopped
        chosen = _own.parent_id.in_(parents)
        values |= {"state": State.CANCELLED, "error": "cancelled", "error_type": None}


def reopen(connection: sa.Connection, job_id: int, *, owner: str) -> list[Message]:
    """Undo the end of a failed or cancelled job and of its children that did not succeed."""
    fresh = {"owner": owner, "losses": 0, "error": None, "error_type": None, "finished_at": None}
    chosen = sa.and_(_own.id == job_id, _own.state.in_(UNSUCCESSFUL))
    waiting = jobs.update().where(chosen, _has_child(UNSUCCESSFUL)).returning(_own.round)
    round = connection.scalar(waiting, fresh | {"state": State.WAITING})
    if round is None:
        return _queue(connection, chosen, **fresh)
    children = sa.and_(
        _own.parent_id == job_id, _own.parent_round == round, _own.state.in_(UNSUCCESSFUL)
    )
    messages = _queue(connection, children, _own.round == 0, **fresh)
    for child_id in connection.scalars(sa.select(_own.id).where(children)).all():
        messages += reopen(connection, child_id, owner=owner)
    return messages


def abandoned_owners(connection: sa.Connection, *, but: Collection[str]) -> list[str]:
    """Owners of open jobs that have no live worker."""
    alive = sa.select(workers.c.owner).where(workers.c.alive_until_s >= Clock())
    query = sa.select(_own.owner).where(
        _own.state.in_(OPEN), _own.owner.not_in(but), _own.owner.not_in(alive)
    )
    return list(connection.scalars(query.distinct()))


def adopt(connection: sa.Connection, owners: Collection[str], *, owner: str) -> None:
    """Move open jobs to another broker, whose sweeper then finds their messages lost."""
    update = jobs.update().where(_own.state.in_(OPEN), _own.owner.in_(owners))
    connection.execute(update.values(owner=owner, published_s=0.0))


def clock_s(connection: sa.Connection) -> float:
    return connection.execute(_CLOCK).scalar_one()


def _change(connection: sa.Connection, update: sa.Update, job: Job, **values: Any) -> bool:
    held = {"held_id": job.id, "held_attempt": job.attempt}
    return connection.execute(update, held | values).rowcount == 1


def _queue(connection: sa.Connection, *conditions: Any, **values: Any) -> list[Message]:
    update = jobs.update().where(*conditions).returning(*_MESSAGE)
    rows = connection.execute(update.values(state=State.QUEUED, published_s=Clock(), **values))
    # Suspects of a crash go last, so that the backlog is done before the culprit strikes again.
    return sorted(_messages(rows), key=lambda message: (message.losses, message.id))


def _messages(rows: sa.Result[*tuple[Any, ...]]) -> list[Message]:
    return [Message(*row) for row in rows]
