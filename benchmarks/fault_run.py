"""Post simulated images to `sparsight serve` while its processes and servers are killed.

    python benchmarks/fault_run.py [--images 2000] [--mode fleet|embedded]

Exits with 1 unless every accepted image has exactly one result, equal to an undisturbed run's,
the backlog of every fault is cleared within 30 s, a poison image ends as an error, and neither a
damaged model nor a frozen camera passes a part.
"""

import argparse
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from sparsight.models import Detector, Verdict, read_image
from sparsight.models.imaging.simulator import SimulatedPart
from sparsight.models.store.inspections.results import Filter, Result, stream_results
from sparsight.models.store.jobs.records import list_jobs
from sparsight.models.store.statistics.quality import totals
from sparsight.workers.ingest.accepting import wait_for_results
from sparsight.workers.ingest.file_stream import inspect_files

from harness.line import RECIPE, Camera, add_recipe, train_on, write_frames
from harness.mishaps import damaged_model, frozen_camera, full_disk, trainings
from harness.plant import Plant, start_plant, write_poison
from harness.processes import wait_until
from harness.site import Site

Fault = Callable[[Plant], None]
RESUME_WITHIN_S = 30
_POISON = "poison.tif"
_SENDERS = 2
_PATIENCE_S = 150


def poison(plant: Plant) -> None:
    """Its batch holds an image that takes any worker past the memory limit."""


MISHAPS: Sequence[Fault] = (damaged_model, frozen_camera, full_disk, trainings)
FLEET_FAULTS: Sequence[Fault] = (
    Plant.kill_pool_child,
    Plant.kill_worker,
    Plant.kill_server,
    Plant.empty_redis,
    Plant.restart_redis,
    Plant.freeze_redis,
    Plant.restart_postgres,
    Plant.kill_everything,
    *MISHAPS,
    poison,
)
EMBEDDED_FAULTS: Sequence[Fault] = (*[Plant.kill_server] * 5, *MISHAPS, poison)


@dataclass(frozen=True)
class Outcome:
    recoveries_s: list[tuple[str, float]]
    """From the end of each fault until every sound image sent around it has its result."""
    accepted: int
    resends: int
    interrupted: int
    """Sound images that were in a worker's hands when it died."""
    problems: list[str]


def undisturbed_run(folder: Path, detector: Detector, frames: Sequence[Path]) -> dict[str, Result]:
    with Site(folder) as site:
        service = site.service()
        results = inspect_files(service, add_recipe(service, detector), frames)
        return {frame.name: result for frame, result in zip(frames, results, strict=True)}


def fault_run(
    plant: Plant, frames: Sequence[Path], faults: Sequence[Fault], expected: dict[str, Result]
) -> Outcome:
    """Send an equal share of the frames around each fault."""
    recoveries_s = []
    poison_file = write_poison(frames[0].with_name(_POISON), read_image(frames[0]).shape[:2])
    with ThreadPoolExecutor(_SENDERS) as pool, closing(Camera(plant.service, plant.port)) as camera:
        for number, fault in enumerate(faults):
            batch = list(frames[number :: len(faults)])
            if fault is poison:
                batch.insert(len(batch) // 2, poison_file)
            with plant.memory_limit() if fault is poison else nullcontext():
                took_s = _send_around(fault, batch, plant, camera, pool)
            recoveries_s.append((fault.__name__.replace("_", " "), took_s))
    with plant.service.database.read() as connection:
        jobs = list_jobs(connection, kinds=["inspect"], limit=None)
    poison_id = camera.accepted.get(poison_file.name)
    return Outcome(
        recoveries_s,
        accepted=len(camera.accepted),
        resends=camera.resends,
        interrupted=sum(job.losses > 0 for job in jobs if job.id != poison_id),
        problems=plant.problems + find_problems(plant, camera.accepted, expected),
    )


def _send_around(
    fault: Fault, batch: Sequence[Path], plant: Plant, camera: Camera, pool: ThreadPoolExecutor
) -> float:
    service = plant.service
    # One verdict shows that the plant is up to speed.
    camera.send(batch[:1])
    wait_for_results(service, [camera.accepted[batch[0].name]], timeout_s=_PATIENCE_S)
    before = len(camera.accepted)
    sending = [pool.submit(camera.send, batch[1 + each :: _SENDERS]) for each in range(_SENDERS)]
    plant.flowing = lambda: not all(each.done() for each in sending)
    wait_until(lambda: len(camera.accepted) > before or not plant.flowing(), "the first images")
    fault(plant)
    began_s = time.monotonic()
    for each in sending:
        each.result()
    ids = {path.name: camera.accepted[path.name] for path in batch}
    wait_for_results(service, [ids[name] for name in ids if name != _POISON], timeout_s=_PATIENCE_S)
    took_s = time.monotonic() - began_s
    wait_for_results(service, list(ids.values()), timeout_s=_PATIENCE_S)
    return took_s


def find_problems(plant: Plant, accepted: dict[str, int], expected: dict[str, Result]) -> list[str]:
    database = plant.service.database
    results = list(stream_results(database, Filter(recipe=RECIPE)))
    stored = Counter(result.origin.part_id for result in results)
    problems = [f"{name} has {stored[name]} results" for name in accepted if stored[name] != 1]
    problems += [f"{name} was never accepted" for name in expected.keys() - accepted.keys()]
    for result in results:
        name = str(result.origin.part_id)
        if result.id != accepted.get(name):
            problems.append(f"{name} is stored as {result.id}, not {accepted.get(name)}")
        elif name not in expected:
            if result.verdict is not Verdict.ERROR or "crashed its worker" not in str(result.error):
                problems.append(f"{name} ended as {result.verdict}: {result.error}")
        elif _finding(result) != _finding(expected[name]):
            problems.append(f"{name}: {_finding(result)}, not {_finding(expected[name])}")
    with database.read() as connection:
        counted = totals(connection, Filter(recipe=RECIPE)).total
    if counted != len(accepted):
        problems.append(f"the statistics count {counted} parts, not {len(accepted)}")
    return problems


def _finding(result: Result) -> tuple[object, ...]:
    return result.verdict, result.score, result.regions, result.reason, result.error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--mode", choices=["fleet", "embedded"], action="append")
    parser.add_argument("--outage-s", type=float, default=20, help="longer than a lease")
    parser.add_argument("--keep", type=Path, help="a new folder for the logs and files")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it stops what it started
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder, part = arguments.keep or Path(scratch), SimulatedPart((96, 128))
        detector = train_on(part, 30)
        frames = write_frames(part, folder / "frames", arguments.images)
        expected = undisturbed_run(folder / "undisturbed", detector, frames)
        print("undisturbed:", dict(Counter(str(each.verdict) for each in expected.values())))
        for mode in arguments.mode or ["fleet", "embedded"]:
            with ExitStack() as stack:
                plant = start_plant(stack, folder / mode, mode, arguments.outage_s)
                add_recipe(plant.service, detector)
                faults = FLEET_FAULTS if mode == "fleet" else EMBEDDED_FAULTS
                outcome = fault_run(plant, frames, faults, expected)
            print(
                f"{mode}: {outcome.accepted} accepted, {outcome.resends} resends, "
                f"{outcome.interrupted} interrupted, {len(outcome.problems)} problems"
            )
            for name, took_s in outcome.recoveries_s:
                print(f"  {name:<18} caught up after {took_s:5.1f} s", flush=True)
                failed |= took_s > RESUME_WITHIN_S
            for problem in outcome.problems[:10]:
                print(f"  {problem}")
                failed = True
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
