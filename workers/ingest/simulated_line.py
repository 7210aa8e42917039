"""Two simulated lines that keep sending parts, for the demo."""

import logging
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ...models.errors import SparsightError
from ...models.imaging.decoding import encode_image
from ...models.imaging.simulator import DEFECT_TYPES, SimulatedPart
from ...models.store.inspections.recording import NewInspection, Origin
from ...models.store.tables.base import utc_now
from ..examination import inspecting_version
from ..service import Service
from .gate import Gate, Limits

_FIRST_NEW_PART = 10_000
"""Far past the numbers of the parts that were learned from."""
_DISTINCT_PARTS = 400
"""The line then starts over. Storage keeps each picture once, so a forgotten demo fills no disk."""
_PERIOD_S = 1.0
_HEAD_START = 40
_LOT_SIZE = 60
_DEFECT_RATES = {"A": 0.08, "B": 0.2}
_log = logging.getLogger(__name__)


def write_parts(part: SimulatedPart, folder: Path) -> list[Path]:
    """A few new parts, each named after what is wrong with it."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, defect in enumerate([None] * 4 + [*DEFECT_TYPES] * 2):
        paths.append(path := folder / f"{number:02}-{defect or 'good'}.png")
        path.write_bytes(encode_image(part.render(_FIRST_NEW_PART - 1 - number, defect).image))
    return paths


@contextmanager
def running_line(service: Service, recipe: str, part: SimulatedPart) -> Iterator[None]:
    """Send a part a second to whichever version is active, after a burst that fills the charts."""
    stopping, gate = threading.Event(), Gate(service, Limits(max_backlog=2 * _HEAD_START))
    run = f"{utc_now():%H%M}"

    def send() -> None:
        for number in count():
            if stopping.wait(_PERIOD_S if number >= _HEAD_START else 0):
                return
            try:
                gate.accept(inspecting_version(service, recipe), [_next_part(part, run, number)])
            except SparsightError as error:
                _log.warning("the simulated line skipped a part: %s", error)

    thread = threading.Thread(target=send, name="simulated line", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _next_part(part: SimulatedPart, run: str, number: int) -> NewInspection:
    index = _FIRST_NEW_PART + number % _DISTINCT_PARTS
    chance, line = random.Random(index), "AB"[number % 2]
    defect = None
    if chance.random() < _DEFECT_RATES[line]:
        [defect] = chance.choices(DEFECT_TYPES, range(len(DEFECT_TYPES), 0, -1))
    name = f"SIM-{run}-{number + 1:05}"
    return NewInspection(
        name=f"{name}.png",
        read=lambda: encode_image(part.render(index, defect).image),
        origin=Origin(part_id=name, lot=f"{run}-{number // _LOT_SIZE + 1}", line=line),
    )
