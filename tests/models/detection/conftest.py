import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from sparsight.models import Detector
from sparsight.models.imaging.simulator import SimulatedPart


@pytest.fixture(scope="session")
def oracle():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("oracle.py"))))


@pytest.fixture(scope="session")
def part():
    """Large enough for the fine grid to be half the canvas, as on a line."""
    return SimulatedPart((420, 500))


@pytest.fixture(scope="session")
def good(part):
    return [part.render(index).image for index in range(24)]


@pytest.fixture(scope="session")
def sparse(good):
    return Detector.train(good, "sparse")


@pytest.fixture(scope="session")
def little_part():
    return SimulatedPart((96, 128))


@pytest.fixture(scope="session")
def little_good(little_part):
    return [little_part.render(index).image for index in range(60)]
