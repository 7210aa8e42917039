"""Faults that kill nothing on the line, but could stall it or pass a part on bad evidence.

Each uses a recipe of its own beside the line's, and notes what went wrong in `plant.problems`.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

import psutil
from sparsight.models import Verdict
from sparsight.models.imaging.decoding import encode_image
from sparsight.models.imaging.simulator import SimulatedPart
from sparsight.models.store.inspections.frozen_cameras import frozen_cameras
from sparsight.models.store.jobs.records import State, list_jobs
from sparsight.models.store.tables.base import utc_now
from sparsight.workers.loading import detector_key
from sparsight.workers.queue.waiting import wait_for_job

from .line import add_recipe, train_on
from .plant import Plant
from .processes import wait_until

_PART = SimulatedPart((96, 128))
_PATIENCE_S = 150


def photos(part: SimulatedPart, count: int) -> Sequence[bytes]:
    """Simulated good parts, as PNG files."""
    return [encode_image(part.render(index).image) for index in range(count)]


def damaged_model(plant: Plant) -> None:
    """One bit of a stored model flips. Sound bytes then repair it."""
    service = plant.service
    key = detector_key(add_recipe(service, train_on(_PART, 11), "damaged"))
    path = service.storage.local_path(key)
    sound, (photo,) = path.read_bytes(), photos(_PART, 1)
    flipped = bytearray(sound)
    flipped[len(sound) // 2] ^= 1
    path.write_bytes(flipped)
    if (result := plant.inspect("damaged", photo))["verdict"] != Verdict.ERROR:
        plant.problems.append(f"a damaged model gave {result['verdict']}")
    service.storage.put(sound, "models")
    if (result := plant.inspect("damaged", photo))["verdict"] != Verdict.PASS:
        plant.problems.append(f"a repaired model gave {result['verdict']}: {result['error']}")


def frozen_camera(plant: Plant) -> None:
    """One camera sends the same picture for five parts."""
    add_recipe(plant.service, train_on(_PART, 10), "frozen")
    (photo,), began = photos(_PART, 1), utc_now()
    results = [plant.inspect("frozen", photo, line="B", part_id=f"F{n}") for n in range(5)]
    if (verdicts := [result["verdict"] for result in results]) != ["pass", *["error"] * 4]:
        plant.problems.append(f"a frozen camera gave {verdicts}")
    if not plant.service.database.query(frozen_cameras, since=began):
        plant.problems.append("a frozen camera raised no alarm")


def full_disk(plant: Plant) -> None:
    """For a while, the kernel refuses every write of Sparsight's processes to a file."""

    def limit_files(size_bytes: int) -> None:
        for process in plant.processes():
            with suppress(psutil.NoSuchProcess):
                process.rlimit(psutil.RLIMIT_FSIZE, (size_bytes, psutil.RLIM_INFINITY))

    limit_files(0)
    time.sleep(plant.outage_s)
    limit_files(psutil.RLIM_INFINITY)


def trainings(plant: Plant) -> None:
    """Three are queued, and the process of one is killed, as if it had run out of memory."""
    database, inspecting = plant.service.database, plant.processes()
    ids = [plant.train(f"new-{number}", photos(_PART, 12)) for number in range(3)]
    wait_until(lambda: database.query(list_jobs, kinds=["train"], states=[State.RUNNING]))
    for process in plant.giving_way():
        process.kill()
    for job_id in ids:
        job = wait_for_job(plant.service, job_id, timeout_s=_PATIENCE_S)
        if job.state is not State.DONE:
            plant.problems.append(f"training {job_id} is {job.state}: {job.error}")
    if not all(process.is_running() for process in inspecting):
        plant.problems.append("a training took another process with it")
