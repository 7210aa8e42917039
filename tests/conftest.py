"""Fixtures that every test may use: sites, servers, a simulated dataset and a trained recipe."""

import json
import os
import signal
from dataclasses import dataclass

import pytest
from hypothesis import settings as hypothesis_settings

from harness.servers import MissingProgramError, Postgres, Redis, find_program
from harness.site import Site

# The same cases on every run, and no verdict that depends on the machine's load.
hypothesis_settings.register_profile("steady", derandomize=True, deadline=None)
hypothesis_settings.load_profile("steady")


def pytest_configure():
    # A run that is terminated must still stop the servers and workers that it started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A run in the background ignores Ctrl-C, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """No test may reach the developer's own database, broker or files."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SPARSIGHT_")]:
            patch.delenv(name)
        patch.setenv("SPARSIGHT_HOME", str(tmp_path_factory.mktemp("stray-home")))
        yield


@pytest.fixture(scope="session")
def program():
    """`program(name)` is a program's path. Without it the test is skipped, or fails in CI."""

    def find(name):
        try:
            return find_program(name)
        except MissingProgramError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))

    return find


@pytest.fixture
def redis_server(program):
    program("redis-server")
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server(program):
    """Shared by all tests: one that kills it must start it again."""
    program("initdb")
    with Postgres() as server:
        yield server


@pytest.fixture
def site(tmp_path):
    """The default installation: SQLite, local files and an embedded worker."""
    with Site(tmp_path / "site", concurrency=2) as site:
        yield site


@pytest.fixture(params=["sqlite", "postgresql"])
def each_site(request, site):
    """`site`, once on each database."""
    if request.param == "postgresql":
        site.values["database_url"] = request.getfixturevalue("postgres_server").new_database()
    return site


@pytest.fixture
def fleet(tmp_path, postgres_server, redis_server):
    """Redis and PostgreSQL, with short leases. It has no worker until `fleet.worker()`."""
    urls = {"database_url": postgres_server.new_database(), "broker_url": redis_server.url}
    with Site(tmp_path / "fleet", lease_s=3, **urls) as site:
        yield site


@pytest.fixture
def service(site):
    return site.service()


@pytest.fixture
def each_service(each_site):
    return each_site.service()


@dataclass(frozen=True)
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(site, monkeypatch, capsys):
    """`cli("inspect", ...)` runs a command in this process, on `site` or on `on=another`."""
    from sparsight.api.cli import run

    def command(*arguments, on=site):
        capsys.readouterr()
        with monkeypatch.context() as patch:
            for name, value in on.variables.items():
                patch.setenv(name, value)
            code = run([str(word) for word in arguments])
        return Outcome(code, *capsys.readouterr())

    return command


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Simulated, 96×128, MVTec layout: 12 to train on, 4 good, 2 of each defect. Read only."""
    from sparsight.models.imaging.simulator import write_dataset

    folder = tmp_path_factory.mktemp("dataset")
    write_dataset(folder, shape=(96, 128), train=12, good=4, per_type=2, strength=1.0)
    return folder


@pytest.fixture(scope="session")
def detector(dataset):
    """A `sparse` detector trained on `dataset`."""
    from sparsight.models import Detector, read_image

    paths = sorted((dataset / "train/good").iterdir())
    return Detector.train([read_image(path) for path in paths], method="sparse")


@pytest.fixture(scope="session")
def add_recipe(dataset, detector):
    """`add_recipe(service, name="part")` stores `detector` as an active version, and returns it."""
    from sparsight.models.store.recipes import Contents, add_version
    from sparsight.workers.ingest.files import store_files
    from sparsight.workers.jobs.training import store_detector

    def add(service, name="part"):
        images = store_files(service, sorted((dataset / "train/good").iterdir()))
        contents = Contents(**store_detector(service, detector))
        contents.report["choice"] = "the tests asked for it"
        with service.database.write() as connection:
            return add_version(
                connection, name, contents, note="trained", images=images, activate=True
            )

    return add
