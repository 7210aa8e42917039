"""Messages about results. Each is committed with its result and kept until it is delivered."""

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import sqlalchemy as sa

from .audit.trail import Action, find_entries, record
from .database import upsert
from .errors import NotFoundError
from .inspections.results import get_results
from .inspections.trials import UNCOUNTED_LINES
from .tables.base import Clock
from .tables.operation import outbox, outputs

MAX_DELAY_S = 60.0
OF_A_PART = ""
"""The `recipe` of a message about a whole part, whose views may each have another."""
_NEW_S = 10.0

_own = outbox.c
_NAMES = sa.select(outputs.c.name)
_INSERT = outbox.insert().values(queued_s=Clock(), due_s=Clock())


@dataclass(frozen=True)
class OutboxMessage:
    id: int
    event: str
    """The same in every repeat of the message, and on every output."""
    recipe: str
    verdict: str
    body: str
    failures: int


@dataclass(frozen=True)
class OutputState:
    name: str
    waiting: int
    oldest_s: float | None
    """The age of the oldest waiting message."""
    delivered: int
    last_error: str | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


_DUE = (
    sa.select(*(_own[field.name] for field in fields(OutboxMessage)))
    .where(_own.output == sa.bindparam("name"), _own.due_s <= Clock())
    .order_by(_own.due_s, _own.id)
    .limit(sa.bindparam("limit", type_=sa.Integer()))
)
# The time keeps this query off the rows of a long backlog.
_NEW = _DUE.where(_own.failures == 0, _own.due_s > Clock() - _NEW_S)


def register(connection: sa.Connection, name: str, host: str | None = None) -> None:
    """From now on every process queues its results for this output, whatever its settings.

    `host` is where this process would send them. The audit trail notes when that changes.
    """
    insert = upsert(connection, outputs).values(name=name).on_conflict_do_nothing()
    new = connection.scalar(insert.returning(outputs.c.name)) is not None
    last = [] if new else find_entries(connection, action=Action.OUTPUT_SET, subject=name, limit=1)
    known = last[0].changes.get("host", {}).get("to") if last else None
    if new or known != host:
        record(connection, Action.OUTPUT_SET, name, before={"host": known}, after={"host": host})


def registered(connection: sa.Connection) -> list[str]:
    return sorted(connection.scalars(_NAMES))


def unregister(connection: sa.Connection, name: str) -> int:
    """Stop queueing for an output, and return how many waiting messages were discarded."""
    if not connection.execute(outputs.delete().where(outputs.c.name == name)).rowcount:
        known = ", ".join(registered(connection)) or "none"
        raise NotFoundError(f"there is no output {name!r} (in use: {known})")
    discarded = connection.execute(outbox.delete().where(_own.output == name)).rowcount
    record(connection, Action.OUTPUT_REMOVED, name, after={"discarded_messages": discarded})
    return discarded


def enqueue(connection: sa.Connection, inspection_id: int) -> None:
    """Call it in the transaction that records the verdict."""
    if registered(connection):
        (result,) = get_results(connection, [inspection_id])
        enqueue_message(connection, result.recipe, result.origin.line, result.to_json())


def enqueue_message(
    connection: sa.Connection, recipe: str, line: str | None, body: Mapping[str, Any]
) -> None:
    """`body` is the public form of an inspection or a part."""
    if line in UNCOUNTED_LINES:  # or a photo that someone tried would eject a real part
        return
    event = uuid.uuid4().hex
    row = {
        "event": event,
        "recipe": recipe,
        "verdict": str(body["verdict"]),
        "body": json.dumps({"event": event, **body}, separators=(",", ":")),
    }
    if names := registered(connection):
        connection.execute(_INSERT, [row | {"output": name} for name in names])


def due(
    connection: sa.Connection, name: str, *, limit: int, new: bool = False
) -> list[OutboxMessage]:
    """Longest due first. With `new`, only untried messages of the last few seconds."""
    rows = connection.execute(_NEW if new else _DUE, {"name": name, "limit": limit})
    return [OutboxMessage(*row) for row in rows]


def record_delivery(
    connection: sa.Connection,
    name: str,
    sent: Sequence[OutboxMessage],
    failed: Mapping[OutboxMessage, str],
) -> None:
    """Forget what was sent. What failed waits, longer each time, so that it blocks no other."""
    removed = connection.execute(outbox.delete().where(_own.id.in_([each.id for each in sent])))
    for message in failed:
        delay_s = min(2.0 ** min(message.failures, 10), MAX_DELAY_S)
        update = outbox.update().where(_own.id == message.id)
        connection.execute(update.values(failures=_own.failures + 1, due_s=Clock() + delay_s))
    values: dict[str, Any] = {"delivered": outputs.c.delivered + removed.rowcount}
    if failed:
        values["last_error"] = next(iter(failed.values()))
    connection.execute(outputs.update().where(outputs.c.name == name).values(values))


def make_due(connection: sa.Connection) -> None:
    """End every message's wait."""
    connection.execute(outbox.update().where(_own.due_s > Clock()).values(due_s=_own.queued_s))


def output_states(connection: sa.Connection) -> list[OutputState]:
    states = []
    for row in connection.execute(sa.select(outputs).order_by(outputs.c.name)).all():
        query = sa.select(
            sa.func.count(), Clock() - sa.func.min(_own.queued_s), sa.func.max(_own.failures)
        )
        waiting, oldest_s, failures = connection.execute(query.where(_own.output == row.name)).one()
        error = row.last_error if failures else None
        states.append(OutputState(row.name, waiting, oldest_s, row.delivered, error))
    return states
