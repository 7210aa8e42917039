"""Real servers and workers: no job stalls the line, and no inspection hangs for ever."""

import os
import signal

import pytest
from sparsight.models.detection.options import Options
from sparsight.models.store.files.storage import StoredFile
from sparsight.models.store.jobs.records import State, get_job
from sparsight.workers.jobs.training import submit_training

from harness.plant import Plant
from harness.processes import wait_until


@pytest.fixture(params=["site", "fleet"])
def installation(request):
    site = request.getfixturevalue(request.param)
    site.values |= {"concurrency": 1, "lease_s": 15}
    return site


@pytest.fixture
def good(dataset):
    return min((dataset / "train/good").iterdir()).read_bytes()


def start(site, add_recipe):
    plant = Plant(site, workers=int("broker_url" in site.values))
    return plant, add_recipe(plant.service)


def block(service, key):
    """Whoever reads this stored file now waits for ever, as on a share that has hung."""
    path = service.storage.local_path(key)
    path.unlink()
    os.mkfifo(path)
    return path


def leave_training(site, images):
    """Queue a training for the plant: an embedded server takes over what a command leaves."""
    with site.service() as command:
        command.start = lambda: None
        return submit_training(command, "other", images, Options.of("sparse"))


def test_trainings_neither_hold_up_inspections_nor_kill_them(installation, add_recipe, good):
    plant, _ = start(installation, add_recipe)
    service, inspecting = plant.service, plant.processes()
    block(service, key := service.take_in(b"never read"))
    ids = [leave_training(installation, [StoredFile("stuck.png", key)] * 12) for _ in range(3)]

    def running(attempts):
        jobs = [service.database.query(get_job, job_id) for job_id in ids]
        started = sum(job.attempt for job in jobs) == attempts
        return started and any(job.state is State.RUNNING for job in jobs)

    for attempts in (1, 2):
        wait_until(lambda: running(attempts), "a training")  # noqa: B023
        assert plant.inspect("part", good)["verdict"] == "pass"
        (trainer,) = plant.giving_way()
        if attempts == 1:
            trainer.kill()
    assert all(process.is_running() for process in inspecting)
    if "broker_url" not in installation.values:
        wait_until(lambda: sum(service.database.query(get_job, i).losses for i in ids) == 1)
        plant.server.signal(signal.SIGTERM)
        assert plant.server.wait() == 0
        assert not trainer.is_running()
        jobs = [service.database.query(get_job, job_id) for job_id in ids]
        assert {job.state for job in jobs} == {State.QUEUED}
        assert sum(job.losses for job in jobs) == 1


def test_a_hung_inspection_ends_as_an_error(installation, add_recipe, good):
    installation.values["inspection_limit_s"] = 2
    plant, version = start(installation, add_recipe)
    block(plant.service, version.contents.detector_key)
    first = plant.inspect("part", good, wait=0)
    if "broker_url" not in installation.values:
        wait_until(lambda: "inspection is stalled" in plant.client.get("/readyz").text, "a 503")
    for result in (
        plant.client.get(f"/api/v1/inspections/{first['id']}?wait=120").json(),
        plant.inspect("part", good),
    ):
        assert (result["verdict"], "did not finish within 2 s" in result["error"]) == (
            "error",
            True,
        )
    wait_until(lambda: plant.client.get("/readyz").status_code == 200, "a free server")
