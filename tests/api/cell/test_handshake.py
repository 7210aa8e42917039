"""The handshake against a plain model, under any order of writes, verdicts and clock ticks."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from sparsight.api.cell.faults import CellError, Fault
from sparsight.api.cell.handshake import MAX_UNREAD, Handshake, Outcome
from sparsight.models.detection.records import Verdict

DEADLINE, IN_FLIGHT = 10, 3
NUMBERS = st.sampled_from([0, 1, 2, 3, 65534, 65535])


class Cell(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.now, self.broken, self.last, self.tickets = 0, False, 0, []
        self.restart()

    def hold(self, product):
        if product != 1:
            return CellError(Fault.UNKNOWN_PRODUCT, "")
        return CellError(Fault.CAMERA, "") if self.broken else None

    @property
    def expected_hold(self):
        full = len(self.unread) >= IN_FLIGHT
        return 6 if self.product != 1 else 4 if self.broken else 8 if full else 0

    @precondition(lambda self: len(self.tickets) > 3)
    @rule()
    def restart(self):
        self.real = Handshake(
            self.hold, deadline_s=DEADLINE, max_in_flight=IN_FLIGHT, last_trigger=self.last
        )
        self.product, self.unread, self.tickets = 0, [], []

    @rule(product=st.sampled_from([1, 1, 1, 9]), broken=st.sampled_from([False, False, True]))
    def change(self, product, broken):
        self.real.write(self.now, product=product)
        self.product, self.broken = product, broken

    @rule(number=NUMBERS, part_id=st.text("AB", max_size=2))
    def trigger(self, number, part_id):
        refusal = self.expected_hold
        ticket = self.real.write(self.now, trigger=number, part_id=part_id)
        assert (ticket is not None) == (number not in (0, self.last))
        if ticket:
            assert ticket.part_id == part_id
            model = {"number": number, "due": self.now + DEADLINE, "refusal": refusal, "seen": None}
            self.last = number
            self.unread = [each for each in self.unread if each["number"] != number] + [model]
            self.tickets.append((ticket, model))

    @rule(seconds=st.integers(1, 7))
    def wait(self, seconds):
        self.now += seconds
        for _, model in self.tickets:
            if model["seen"] is None and self.now >= model["due"]:
                model["seen"] = (3, model["refusal"] or 1, 0)

    @precondition(lambda self: self.tickets)
    @rule(back=st.integers(1, 4), passes=st.booleans())
    def judge(self, back, passes):
        ticket, model = self.tickets[-min(back, len(self.tickets))]
        offered = Outcome(Verdict.PASS, 0.5) if passes else Outcome(Verdict.REJECT, float("inf"))
        stored = self.real.decide(ticket, offered, self.now)
        if model["seen"] is None:
            own = (1, 0, 50) if passes else (2, 0, 65535)
            model["seen"] = (3, model["refusal"], 0) if model["refusal"] else own
        code = ["pass", "reject", "error"].index(stored.verdict) + 1
        assert (code, stored.fault) == model["seen"][:2]

    @rule(number=NUMBERS, right=st.booleans())
    def acknowledge(self, number, right):
        number = self.unread[0]["number"] if right and self.unread else number
        self.real.write(self.now, acknowledged=number)
        if self.unread and self.unread[0]["seen"] and self.unread[0]["number"] == number:
            self.unread.pop(0)

    @invariant()
    def shows_the_oldest_unread_result_or_none(self):
        shown = self.real.read(self.now, loaded_product=1)
        oldest = self.unread[0] if self.unread and self.unread[0]["seen"] else None
        expected = (oldest["number"], *oldest["seen"]) if oldest else (0, 0, 0, 0)
        assert (shown.result, shown.verdict, shown.fault, shown.score) == expected
        assert (shown.ready, shown.hold) == (not self.expected_hold, self.expected_hold)


TestCell = Cell.TestCase
TestCell.settings = settings(max_examples=100, stateful_step_count=60)


def test_a_plc_that_never_reads_cannot_fill_the_memory():
    handshake = Handshake(lambda _: None, deadline_s=1, max_in_flight=1)
    tickets = [handshake.write(0, trigger=number) for number in range(1, MAX_UNREAD + 5)]
    assert len(list(filter(None, tickets))) == len(handshake.unread) == MAX_UNREAD
