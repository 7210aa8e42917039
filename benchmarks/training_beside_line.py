"""How long `?wait` takes for 5-megapixel images, idle and with three trainings queued.

    python benchmarks/training_beside_line.py [--mode fleet|embedded] [--photos 20]

Exits with 1 if the 95th percentile grows more than threefold. The images are simulated.
"""

import argparse
import signal
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import numpy as np
from sparsight.models import Detector
from sparsight.models.imaging.decoding import LazyImages, decode_image
from sparsight.models.imaging.simulator import SimulatedPart
from sparsight.models.store.jobs.records import get_job, open_among
from sparsight.workers.queue.waiting import result_of

from harness.feeding import judged, made_unique
from harness.line import RECIPE, add_recipe
from harness.mishaps import photos
from harness.plant import Plant, start_plant
from harness.processes import private_mb

MOST_GROWTH = 3
_PERIOD_S = 0.25


def waits_ms(plant: Plant, frames: Sequence[bytes], goes_on: Callable[[int], object]) -> np.ndarray:
    """One image at a time, at most four a second."""
    found = []
    for number in count():
        if not goes_on(number):
            break
        frame, began_s = b"".join(made_unique(frames[number % len(frames)])), time.monotonic()
        judged(plant.inspect(RECIPE, frame, line="A", part_id=str(number)))
        found.append(took_s := time.monotonic() - began_s)
        time.sleep(max(0, _PERIOD_S - took_s))
    return 1000 * np.array(found)


def measure(plant: Plant, frames: Sequence[bytes]) -> float:
    """Print the figures, and return the growth of the 95th percentile."""
    database = plant.service.database
    waits_ms(plant, frames, lambda number: number < 8)
    idle = waits_ms(plant, frames, lambda number: number < 40)
    before_mb, began_s = private_mb(plant.server.pid), time.monotonic()
    ids = [plant.train(f"new-{number}", frames) for number in range(3)]
    busy = waits_ms(plant, frames, lambda _: database.query(open_among, ids))
    for job_id in ids:
        result_of(database.query(get_job, job_id))
    for name, waits in (("idle", idle), ("training", busy)):
        median, p95, most = np.percentile(waits, [50, 95, 100])
        print(f"  {name:<9}{len(waits):4} images: {median:.0f}, {p95:.0f} and {most:.0f} ms")
    print(
        f"  the trainings took {time.monotonic() - began_s:.0f} s, and the server's private memory "
        f"went from {before_mb:.0f} to {private_mb(plant.server.pid):.0f} MB"
    )
    return float(np.percentile(busy, 95) / np.percentile(idle, 95))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=["fleet", "embedded"], action="append")
    parser.add_argument("--photos", type=int, default=20, help="for each training")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it stops what it started
    frames = photos(SimulatedPart((2050, 2448)), arguments.photos)
    images = LazyImages(lambda index: decode_image(frames[index], name="photo"), len(frames))
    detector, failed = Detector.train(images, "sparse"), False
    for mode in arguments.mode or ["embedded", "fleet"]:
        print(f"{mode}: the median, the 95th percentile and the longest")
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            plant = start_plant(stack, Path(folder), mode)
            add_recipe(plant.service, detector)
            growth = measure(plant, frames)
        print(f"  the 95th percentile grew {growth:.2f} times", flush=True)
        failed |= growth > MOST_GROWTH
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
