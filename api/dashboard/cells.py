"""The Line page's view of each cell: its latest part, its cameras and PLC, and its cycle times."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row

from ...models.store.inspections.results import Filter
from ...models.store.parts.cells import cell_states, latest_cycles
from ...models.store.parts.records import Part, get_part
from ...models.store.statistics.quality import Counts, totals

_SHOWN_FOR = timedelta(hours=24)
_SILENT = timedelta(seconds=5)
"""A cell reports every second, and a PLC reads far more often."""
_CYCLES = 60


@dataclass(frozen=True)
class CellView:
    name: str
    running: bool
    state: dict[str, Any]
    latest: Part | None
    cycles: list[Row[*tuple[Any, ...]]]
    """Oldest first."""
    hour: Counts

    @property
    def times_ms(self) -> list[float]:
        return sorted(each.cycle_ms for each in self.cycles if each.cycle_ms is not None)

    def hears(self, plc: dict[str, Any]) -> bool:
        return plc["silent_s"] is not None and plc["silent_s"] < _SILENT.total_seconds()


def look_at_cells(connection: Connection, line: str | None, now: datetime) -> list[CellView]:
    """Those that have run within a day. With `line`, only the cell of that name."""
    since = now.replace(second=0, microsecond=0) - timedelta(hours=1)
    views = []
    for name, state, seen_at in cell_states(connection, since=now - _SHOWN_FOR):
        if line in (None, name):
            cycles = latest_cycles(connection, name, _CYCLES)
            running = now - seen_at < _SILENT and not state.get("stopped")
            latest = get_part(connection, cycles[0].id) if cycles else None
            hour = totals(connection, Filter(line=name, since=since))
            views.append(CellView(name, running, state, latest, list(cycles[::-1]), hour))
    return views
