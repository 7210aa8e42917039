"""Job records, and the queries that read them. `transitions` changes them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from ..audit.actors import Actor
from ..errors import NotFoundError
from ..tables.base import MAX_ID
from ..tables.jobs import jobs

FLEET = "fleet"
"""The owner of jobs that go through Redis."""


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    """For the children of its current round. It holds no worker meanwhile."""
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


OPEN = (State.QUEUED, State.RUNNING, State.WAITING)
UNSUCCESSFUL = (State.FAILED, State.CANCELLED)


@dataclass(frozen=True)
class NewJob:
    kind: str
    payload: dict[str, Any]
    recipe: str | None = None
    version_id: int | None = None
    """A child takes its parent's recipe and version unless it names its own."""
    files: Collection[str] = ()
    """Keys of stored files that must be kept for as long as the job may run or be retried."""


@dataclass(frozen=True)
class Message:
    """All that the broker carries. The job itself stays in SQL."""

    id: int
    kind: str
    queue: str
    losses: int
    published_s: float


@dataclass(frozen=True, kw_only=True)
class Job:
    id: int
    kind: str
    queue: str
    state: State
    owner: str
    recipe: str | None
    version_id: int | None
    parent_id: int | None
    parent_round: int | None
    round: int
    progress: float
    progress_after_round: float
    stage: str | None
    attempt: int
    losses: int
    worker: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: str | None
    error_type: str | None
    payload: dict[str, Any] = field(repr=False)
    memo: Any = field(repr=False)
    result: Any = field(repr=False)
    actor: Actor | None = None

    @property
    def finished(self) -> bool:
        return self.state not in OPEN

    def to_json(self) -> dict[str, Any]:
        shown = ("id", "kind", "state", "recipe", "parent_id", "progress", "stage", "round")
        times = {n: getattr(self, n) for n in ("created_at", "started_at", "finished_at")}
        return {
            **{name: getattr(self, name) for name in (*shown, "attempt", "losses", "worker")},
            **{name: time and time.isoformat() for name, time in times.items()},
            "error": self.error,
            "result": self.result,
        }


@dataclass(frozen=True)
class Status:
    """How far a job is, counting its children."""

    state: State
    progress: float
    stage: str | None


JOB_COLUMNS = tuple(jobs.c[each.name] for each in fields(Job))
# By the time and not the state, whose index SQLite would prefer to the ids.
_OPEN_AMONG = sa.select(jobs.c.id).where(
    jobs.c.id.in_(sa.bindparam("ids", expanding=True)), jobs.c.finished_at.is_(None)
)
_BY_ID = jobs.c.id == sa.bindparam("target")
_JOB = sa.select(*JOB_COLUMNS).where(_BY_ID)
_STATUS = sa.select(*jobs.c["state", "progress", "progress_after_round", "stage", "round"]).where(
    _BY_ID
)
_CHILD_COUNTS = (
    sa.select(jobs.c.state, sa.func.count())
    .where(jobs.c.parent_id == sa.bindparam("parent"), jobs.c.parent_round == sa.bindparam("round"))
    .group_by(jobs.c.state)
)


def job_of(row: sa.Row[*tuple[Any, ...]]) -> Job:
    values: dict[str, Any] = row._asdict() | {"state": State(row.state)}
    values["actor"] = row.actor and Actor(**row.actor)
    return Job(**values)


def get_job(connection: sa.Connection, job_id: int) -> Job:
    return job_of(_one(connection, job_id, _JOB))


def get_status(connection: sa.Connection, job_id: int) -> Status:
    """Cheap enough to poll: it reads no payload and no result."""
    row = _one(connection, job_id, _STATUS)
    progress = row.progress
    if row.state == State.WAITING and (counts := count_children(connection, job_id, row.round)):
        share = 1 - sum(counts.get(state, 0) for state in OPEN) / sum(counts.values())
        progress += share * (row.progress_after_round - progress)
    return Status(State(row.state), progress, row.stage)


def open_among(connection: sa.Connection, ids: Sequence[int]) -> set[int]:
    """Those of these jobs that have not ended."""
    return set(connection.scalars(_OPEN_AMONG, {"ids": ids}))


def list_jobs(
    connection: sa.Connection,
    *,
    kinds: Collection[str] | None = None,
    states: Collection[State] | None = None,
    before_id: int | None = None,
    limit: int | None = 50,
) -> list[Job]:
    """Jobs that users submitted, as opposed to their children, newest first."""
    query = sa.select(*JOB_COLUMNS).where(jobs.c.parent_id.is_(None))
    if kinds is not None:
        query = query.where(jobs.c.kind.in_(kinds))
    if states is not None:
        # Nearly all jobs are finished inspections: a cast keeps SQLite off the state's index.
        rare = kinds is not None and "inspect" not in kinds
        query = query.where((sa.cast(jobs.c.state, sa.Text) if rare else jobs.c.state).in_(states))
    if before_id is not None:
        query = query.where(jobs.c.id < before_id)
    return [
        job_of(row) for row in connection.execute(query.order_by(jobs.c.id.desc()).limit(limit))
    ]


def list_children(connection: sa.Connection, parent_id: int, round: int | None = None) -> list[Job]:
    """In the order that they were added; of one round (counted from 1), or of all."""
    query = sa.select(*JOB_COLUMNS).where(jobs.c.parent_id == parent_id)
    if round is not None:
        query = query.where(jobs.c.parent_round == round)
    return [job_of(row) for row in connection.execute(query.order_by(jobs.c.id))]


def count_children(connection: sa.Connection, parent_id: int, round: int) -> dict[State, int]:
    rows = connection.execute(_CHILD_COUNTS, {"parent": parent_id, "round": round})
    return {State(state): count for state, count in rows}


def count_open(connection: sa.Connection) -> int:
    """Unfinished jobs of every kind, children too."""
    return connection.execute(sa.select(sa.func.count()).where(jobs.c.state.in_(OPEN))).scalar_one()


def open_job_ids(connection: sa.Connection, owner: str) -> list[int]:
    """The unfinished jobs, children aside, that go through one broker."""
    own = jobs.c
    query = sa.select(own.id).where(
        own.state.in_(OPEN), own.owner == owner, own.parent_id.is_(None)
    )
    return sorted(connection.scalars(query))


def _one(
    connection: sa.Connection, job_id: int, query: sa.Select[*tuple[Any, ...]]
) -> sa.Row[*tuple[Any, ...]]:
    row = connection.execute(query, {"target": job_id}).first() if 0 < job_id <= MAX_ID else None
    if row is None:
        raise NotFoundError(f"there is no job {job_id}")
    return row
