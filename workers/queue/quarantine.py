"""Run the suspects of a crash one at a time, so that only the culprit is blamed.

Threads die together, so a job's first two losses prove nothing. After one, it runs alone among
the jobs of its queue: a suspect image does not hold up the line until a training ends. After
two, it runs alone in the process, and a third loss is its own.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

ALONE_AFTER_LOSSES = 2
MAX_LOSSES = ALONE_AFTER_LOSSES + 1


@dataclass(frozen=True, eq=False)
class _Ticket:
    queue: str
    losses: int

    def excludes(self, other: "_Ticket") -> bool:
        worst = max(self.losses, other.losses)
        return worst >= ALONE_AFTER_LOSSES or (worst > 0 and self.queue == other.queue)


class Quarantine:
    """First come, first served: a job starts once no earlier job excludes it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._line: list[_Ticket] = []

    @contextmanager
    def admitted(self, queue: str, losses: int) -> Iterator[None]:
        ticket = _Ticket(queue, losses)
        with self._changed:
            self._line.append(ticket)
            self._changed.wait_for(
                lambda: not any(map(ticket.excludes, self._line[: self._line.index(ticket)]))
            )
        try:
            yield
        finally:
            with self._changed:
                self._line.remove(ticket)
                self._changed.notify_all()
