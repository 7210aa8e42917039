"""A cell's time for a 5-megapixel frame, against a bare `Detector.inspect` in the same run.

    python benchmarks/cell_latency.py [--parts 100]

The time runs from the trigger to the verdict in the register, as the cell stores it. It includes
reading and decoding the frame's file, which a camera's frame is spared. Bare inspections and parts
take turns. Exits with 1 if a target is missed. The images are simulated.
"""

import argparse
import signal
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import httpx
import numpy as np
from sparsight.models import Detector
from sparsight.models.imaging.raw_frames import frame_file
from sparsight.models.imaging.simulator import SimulatedPart
from sparsight.models.store.jobs.records import open_among
from sparsight.models.store.parts.cells import latest_cycles

from dashboard import admin_token, watching
from harness.cell import NAME, CellProcess
from harness.line import add_recipe, train_on
from harness.mishaps import photos
from harness.plant import start_plant
from harness.processes import wait_until
from harness.site import Site
from harness.stations import sign_in

MOST_MEDIAN, MOST_P99 = 1.5, 3.0
_PAUSE_S = 0.05


def bare_times_ms(
    cell: CellProcess,
    file: Path,
    detector: Detector,
    images: Sequence[np.ndarray],
    goes_on: Callable[[int], object],
) -> list[float]:
    """Run a part after each bare inspection."""
    found = []
    for number in count():
        if not goes_on(number):
            break
        image = images[number % len(images)]
        image[0, :8] = np.frombuffer(time.time_ns().to_bytes(8), np.uint8) // 16  # new to storage
        file.write_bytes(frame_file(image))
        began_s = time.perf_counter()
        detector.inspect(image)
        found.append(1000 * (time.perf_counter() - began_s))
        cell.plc.trigger()
        if cell.plc.result().fault:
            raise RuntimeError(cell.process.output)
        time.sleep(_PAUSE_S)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", type=int, default=100, help="at least, in each half")
    parts = parser.parse_args().parts
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it stops what it started
    part = SimulatedPart()
    detector, images = train_on(part, 12), [part.render(1000 + n).image for n in range(4)]
    detector.inspect(images[0])
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        plant = start_plant(stack, Path(folder), "embedded")
        database, site = plant.service.database, stack.enter_context(Site(Path(folder)))
        add_recipe(plant.service, detector)
        (file := site.folder / "top/frame.pgm").parent.mkdir()
        file.write_bytes(frame_file(images[0]))
        cell = CellProcess(site, {"top": 'source = "folder:top"'}, deadline_ms=20_000)
        cell.plc.select(1)

        def measure(title: str, goes_on: Callable[[int], object]) -> np.ndarray:
            before = len(database.query(latest_cycles, NAME, 10**6))
            bare = bare_times_ms(cell, file, detector, images, goes_on)
            wait_until(
                lambda: len(database.query(latest_cycles, NAME, 10**6)) == before + len(bare)
            )
            cycles = [each.cycle_ms for each in database.query(latest_cycles, NAME, len(bare))]
            own, alone = np.percentile(cycles, [50, 99]), np.percentile(bare, [50, 99])
            print(
                f"{title}, {len(bare)} parts; median and 99th percentile: bare {alone.round()} ms, "
                f"cell {own.round()} ms, or {(own / alone[0]).round(2)} times the bare median. "
                f"The first part took {cycles[-1]:.0f} ms",
                flush=True,
            )
            return own / alone[0]

        idle = measure("alone", lambda number: number < parts)
        token, url = admin_token(plant.service), f"http://127.0.0.1:{plant.port}"
        screens = [httpx.Client(base_url=url, trust_env=False, timeout=60) for _ in range(5)]
        for screen in screens:
            sign_in(stack.enter_context(screen), token)
        good, trainings = photos(part, 12), []

        def training(number: int) -> bool:
            if not database.query(open_among, trainings):
                trainings.append(plant.train(f"new-{number}", good))
            return number < parts

        with watching(screens):
            busy = measure("with a training and five screens", training)
    raise SystemExit(bool(idle[0] > MOST_MEDIAN or max(idle[1], busy[1]) > MOST_P99))


if __name__ == "__main__":
    main()
