"""The fault run of benchmarks/, with few images and short leases. Times are not judged here."""

import pytest
from sparsight.models.imaging.simulator import SimulatedPart

from fault_run import FLEET_FAULTS, MISHAPS, fault_run, find_problems, poison, undisturbed_run
from harness.line import add_recipe, write_frames
from harness.mishaps import trainings
from harness.plant import Plant


@pytest.fixture(scope="module")
def line(tmp_path_factory, detector):
    folder = tmp_path_factory.mktemp("line")
    frames = write_frames(SimulatedPart((96, 128)), folder / "frames", 240)
    expected = undisturbed_run(folder, detector, frames)
    assert {result.verdict for result in expected.values()} == {"pass", "reject"}
    return frames, expected


def test_a_fleet_loses_no_image(fleet, redis_server, postgres_server, detector, line):
    frames, expected = line
    fleet.values["lease_s"] = 2
    plant = Plant(fleet, redis=redis_server, postgres=postgres_server, workers=1, outage_s=2.5)
    add_recipe(plant.service, detector)
    # These cost the most restarts. The lone server below gets the last two.
    faults = [
        fault for fault in FLEET_FAULTS if fault not in (Plant.kill_everything, trainings, poison)
    ]
    outcome = fault_run(plant, frames, faults, expected)
    assert outcome.problems == []
    assert outcome.accepted == len(frames)
    assert outcome.interrupted > 0
    assert outcome.resends > 0


def test_mishaps_and_a_poison_image_harm_no_other_image_on_a_lone_server(site, detector, line):
    frames, expected = line
    plant = Plant(site, outage_s=1)
    add_recipe(plant.service, detector)
    outcome = fault_run(plant, frames, [*MISHAPS, poison], expected)
    assert outcome.problems == []
    assert outcome.accepted == len(frames) + 1
    assert "lost.png has 0 results" in find_problems(plant, {"lost.png": 10**6}, expected)
