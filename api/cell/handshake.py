"""The state machine between a PLC and the cell. It does no I/O, and is told the time."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypedDict, Unpack

from ...models.detection.records import Verdict
from .faults import CellError, Fault

VERDICT_CODES = {Verdict.PASS: 1, Verdict.REJECT: 2, Verdict.ERROR: 3}
MAX_NUMBER = 65535
MAX_UNREAD = 1000
"""A PLC that leaves this many results unread gets no more triggers taken."""
_BEATS_PER_S = 10


class Inputs(TypedDict, total=False):
    """What the PLC has written at once."""

    trigger: int
    product: int
    acknowledged: int
    part_id: str


class Outputs(NamedTuple):
    """What the PLC reads, in the order of the registers."""

    heartbeat: int
    ready: int
    loaded_product: int
    taken: int
    result: int
    verdict: int
    fault: int
    score: int
    hold: int
    """The fault code of whatever keeps `ready` at 0."""


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    score: float | None = None
    fault: Fault = Fault.NONE
    error: str | None = None

    @classmethod
    def of(cls, error: CellError) -> "Outcome":
        return cls(Verdict.ERROR, None, error.fault, str(error))


@dataclass(eq=False)
class Ticket:
    """One trigger, until the PLC has read its result."""

    position: int
    number: int
    product: int
    part_id: str
    triggered_s: float
    due_s: float
    refusal: CellError | None
    """Why the cell was not ready for it."""
    outcome: Outcome | None = None
    decided_s: float = math.inf


class Handshake:
    """`hold(product)` says why the cell cannot take a part of that product just now.

    `last_trigger` is the last one before a restart, which a PLC may well write again.
    """

    def __init__(
        self,
        hold: Callable[[int], CellError | None],
        *,
        deadline_s: float,
        max_in_flight: int,
        last_trigger: int = 0,
    ) -> None:
        self.product = 0
        self.unread: deque[Ticket] = deque()
        self._hold = hold
        self._deadline_s = deadline_s
        self._max_in_flight = max_in_flight
        self._part_id = ""
        self._last_trigger = last_trigger
        self._count = 0
        self._taken = (0, last_trigger)

    def hold(self) -> CellError | None:
        found = self._hold(self.product)
        if found is None and len(self.unread) >= self._max_in_flight:
            text = f"{len(self.unread)} results are not yet acknowledged by the PLC"
            return CellError(Fault.OVERRUN, text)
        return found

    def write(self, now_s: float, **inputs: Unpack[Inputs]) -> Ticket | None:
        """A ticket, if they hold a new trigger."""
        self.product = inputs.get("product", self.product)
        self._part_id = inputs.get("part_id", self._part_id)
        if (shown := self._shown(now_s)) and inputs.get("acknowledged") == shown.number:
            self.unread.popleft()
        number = inputs.get("trigger", 0)
        if number in (0, self._last_trigger):
            return None
        # Also if it is not taken, or it would be later, with another part before the cameras.
        self._last_trigger = number
        if len(self.unread) >= MAX_UNREAD:
            return None
        self._count += 1
        times = (now_s, now_s + self._deadline_s)
        ticket = Ticket(self._count, number, self.product, self._part_id, *times, self.hold())
        # A PLC that has restarted would take an older result of this number for the new part's.
        for forgotten in [each for each in self.unread if each.number == number]:
            self.unread.remove(forgotten)
        self.unread.append(ticket)
        return ticket

    def confirm(self, ticket: Ticket) -> None:
        """Show the trigger as taken, now that its part is stored."""
        self._taken = max(self._taken, (ticket.position, ticket.number))

    def decide(self, ticket: Ticket, outcome: Outcome, now_s: float) -> Outcome:
        """Offer a verdict, and get the one that the PLC sees. None replaces an earlier one."""
        self.expire(ticket, now_s)
        if ticket.outcome is None:
            ticket.outcome = Outcome.of(ticket.refusal) if ticket.refusal else outcome
            ticket.decided_s = now_s
            self.confirm(ticket)
        return ticket.outcome

    def expire(self, ticket: Ticket, now_s: float) -> None:
        if ticket.outcome is None and now_s >= ticket.due_s:
            ticket.outcome = Outcome.of(ticket.refusal or self.late())
            ticket.decided_s = ticket.due_s
            self.confirm(ticket)

    def late(self) -> CellError:
        text = f"there was no verdict within the deadline of {1000 * self._deadline_s:g} ms"
        return CellError(Fault.DEADLINE, text)

    def read(self, now_s: float, *, loaded_product: int) -> Outputs:
        shown, hold, result = self._shown(now_s), self.hold(), (0, 0, 0, 0)
        if shown and (outcome := shown.outcome):
            score = round(min(MAX_NUMBER, 100 * max(0.0, outcome.score or 0.0)))
            result = (shown.number, VERDICT_CODES[outcome.verdict], int(outcome.fault), score)
        beat = int(now_s * _BEATS_PER_S) % (MAX_NUMBER + 1)
        state = (beat, int(hold is None), loaded_product, self._taken[1])
        return Outputs(*state, *result, int(hold.fault) if hold else 0)

    def _shown(self, now_s: float) -> Ticket | None:
        """Every look checks the deadline, so that no stuck thread can keep an error back."""
        if not self.unread:
            return None
        self.expire(oldest := self.unread[0], now_s)
        return oldest if oldest.outcome else None
