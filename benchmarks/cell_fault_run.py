"""Run a cell of two cameras through faults, and check every verdict against the truth.

    python benchmarks/cell_fault_run.py [--triggers 5000] [--kills 5] [--minutes M]

Frames are dropped, cut short and late, a camera and the PLC's connection are lost, the trigger
number wraps, and the process is killed with parts in flight. All is simulated: the cameras save
files of 128×96 into watched folders. Exits with 1 if anything is wrong.
"""

import argparse
import hashlib
import math
import random
import signal
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from sparsight.api.cell.faults import Fault
from sparsight.api.cell.handshake import MAX_NUMBER, VERDICT_CODES, Outputs
from sparsight.models import Detector
from sparsight.models.detection.records import Verdict
from sparsight.models.imaging.simulator import DEFECT_TYPES, SimulatedPart
from sparsight.models.store.files.storage import content_hash
from sparsight.models.store.inspections.results import Filter
from sparsight.models.store.parts.records import Part, find_parts
from sparsight.models.store.statistics.quality import totals

from harness.cell import NAME, CellProcess
from harness.line import add_recipe, train_on
from harness.site import Site

PART = SimulatedPart((96, 128))
CAMERAS = ("top", "side")
_IN_FLIGHT = 3
_MISHAPS = ("dropped frame", "broken frame", "late frame", "lost camera", "lost connection")


@dataclass
class Truth:
    number: int
    verdict: Verdict = Verdict.PASS
    hashes: dict[str, str] = field(default_factory=dict)
    taken: bool = False
    seen: Outputs | None = None


class Line:
    """The parts, the cameras and the PLC's program."""

    def __init__(self, site: Site, detector: Detector, first: int, deadline_ms: float) -> None:
        self.truths: dict[str, Truth] = {}
        self.problems: list[str] = []
        self._folder, self._number, self._chance = site.folder, first, random.Random(0)
        images = [PART.render(900 + n, None if n % 6 else DEFECT_TYPES[0]).image for n in range(24)]
        self._pictures = [(image, detector.inspect(image).verdict) for image in images]
        self._unread: list[Truth] = []
        for camera in CAMERAS:
            (site.folder / camera).mkdir()
        sources = {camera: f'source = "watch:{camera}"' for camera in CAMERAS}
        self.cell = CellProcess(site, sources, deadline_ms=deadline_ms)
        self._plc = self.cell.plc
        self._plc.select(1)

    def run_part(self, mishap: str | None) -> None:
        plc, side = self._plc, self._folder / "side"
        self.read_results(_IN_FLIGHT - 1)
        plc.until(lambda shown: shown.ready)
        self._number = self._number % MAX_NUMBER + 1
        part_id = f"P{len(self.truths)}"
        truth = self.truths[part_id] = Truth(self._number)
        if mishap == "lost camera":
            side.rename(self._folder / "away")
        plc.trigger(part_id, truth.number)
        self._unread.append(truth)
        self._shoot(part_id, "top")
        if mishap in (None, "lost connection", "kill", "broken frame"):
            self._shoot(part_id, "side", broken=mishap == "broken frame")
        if mishap in ("dropped frame", "broken frame", "late frame", "lost camera"):
            truth.verdict = Verdict.ERROR
            self.read_results(0)
        if mishap == "late frame":
            self._shoot(part_id, "side")
            time.sleep(0.2)  # the next part is some way behind
        elif mishap == "lost camera":
            (self._folder / "away").rename(side)
        elif mishap == "lost connection":
            plc.close()
            time.sleep(0.3)
        elif mishap == "kill":
            return self._kill(truth)
        plc.until(lambda shown: shown.taken == truth.number)
        truth.taken = True

    def read_results(self, left: int) -> None:
        while len(self._unread) > left:
            truth, shown = self._unread.pop(0), self._plc.result()
            truth.seen = shown
            if shown.result != truth.number:
                self.problems.append(f"result {shown.result} came in place of {truth.number}")

    def _shoot(self, part_id: str, camera: str, *, broken: bool = False) -> None:
        truth, (image, verdict) = self.truths[part_id], self._chance.choice(self._pictures)
        data = f"P5\n#{part_id} {camera}\n128 96\n255\n".encode() + image.tobytes()
        (self._folder / camera / f"{truth.number % 8}.pgm").write_bytes(
            data[: 99 if broken else None]
        )
        truth.hashes[camera] = hashlib.sha256(data).hexdigest()
        if verdict is Verdict.REJECT and truth.verdict is Verdict.PASS:
            truth.verdict = verdict

    def _kill(self, truth: Truth) -> None:
        time.sleep(self._chance.uniform(0, 0.02))
        truth.taken = self._plc.read().taken == truth.number
        self.cell.process.kill()
        self.cell.start()
        self._unread.clear()
        if (shown := self._plc.read()).result or shown.verdict or shown.ready:
            self.problems.append(f"after a restart the cell shows {shown}")
        # As a PLC does that goes on writing its registers.
        self._plc.trigger(f"P{len(self.truths) - 1}", truth.number)
        if shown.taken != truth.number:
            truth.verdict, truth.taken = Verdict.ERROR, True
            self._unread.append(truth)
        self._plc.select(1)


def problems_of(truth: Truth, stored: list[Part]) -> list[str]:
    if len(stored) != 1:
        return [f"{len(stored)} stored parts"] if stored or truth.taken or truth.seen else []
    [part], found = stored, []
    # An error is safe for any part. The caller counts those that no mishap explains.
    if part.verdict not in (truth.verdict, Verdict.ERROR) or part.trigger != truth.number:
        found.append(f"trigger {part.trigger} is stored as {part.verdict}, and is {truth.verdict}")
    seen = truth.seen and (truth.seen.verdict, truth.seen.fault)
    if seen and part.verdict and seen != (VERDICT_CODES[part.verdict], part.fault):
        found.append(f"the PLC saw {seen}, and {part.verdict} with fault {part.fault} is stored")
    for name, view in part.views.items():
        if view.score is not None and content_hash(view.image_key or "") != truth.hashes.get(name):
            found.append(f"the view {name} is of another part")
    return found


def fault_run(
    folder: Path,
    detector: Detector,
    *,
    triggers: int,
    mishaps: int,
    kills: int,
    deadline_ms: float,
    limit_s: float = math.inf,
) -> tuple[list[str], Counter[str]]:
    """What was wrong, and counts. Each kind of mishap happens `mishaps` times."""
    planned = [*_MISHAPS * mishaps, *["kill"] * kills]
    plan = dict(zip(random.Random(1).sample(range(triggers), len(planned)), planned, strict=True))
    with Site(folder) as site:
        add_recipe(service := site.service(), detector)
        line = Line(site, detector, MAX_NUMBER - triggers // 10, deadline_ms)
        counts, until_s = Counter[str](), time.monotonic() + limit_s
        for position in takewhile(lambda _: time.monotonic() < until_s, range(triggers)):
            line.run_part(mishap := plan.get(position))
            counts.update(["triggers", *([f"mishap: {mishap}"] if mishap else [])])
        line.read_results(0)
        line.cell.plc.close()
        line.cell.process.stop()
        problems = line.problems
        for part_id, truth in line.truths.items():
            stored = service.database.query(find_parts, part_id=part_id)
            problems += (f"{part_id}: {each}" for each in problems_of(truth, stored))
            for part in stored:
                counts[str(part.verdict)] += 1
                if part.fault:
                    meant = "planned" if truth.verdict is Verdict.ERROR else "other"
                    counts[f"{meant} fault {Fault(part.fault).name}"] += 1
        counted = service.database.query(totals, Filter(line=NAME))
        if list(vars(counted).values()) != [counts[verdict.value] for verdict in VERDICT_CODES]:
            problems.append(f"the yield counts {counted}, and the parts are {counts}")
    return problems, counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triggers", type=int, default=5000)
    parser.add_argument("--kills", type=int, default=5)
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop early after this")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it stops what it started
    began_s = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        problems, counts = fault_run(
            Path(folder),
            train_on(PART, 12),
            triggers=arguments.triggers,
            mishaps=max(1, arguments.triggers // 500),
            kills=arguments.kills,
            deadline_ms=800,
            limit_s=60 * arguments.minutes,
        )
    print(f"It took {time.monotonic() - began_s:.0f} s")
    print(*(f"  {name}: {count}" for name, count in sorted(counts.items())), sep="\n")
    print(*problems or ["nothing was wrong"], sep="\n")
    raise SystemExit(bool(problems))


if __name__ == "__main__":
    main()
