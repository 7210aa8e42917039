"""A real server, clients that are signed in to it, and Chromium."""

import itertools
import re
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta

import httpx
import pytest
from sparsight.api.server import serving, sign_in_link
from sparsight.models.detection.records import Inspection, Pose, Region, Verdict
from sparsight.models.store.access.tokens import Role, create_token
from sparsight.models.store.inspections import recording
from sparsight.models.store.inspections.recording import NewInspection, Origin
from sparsight.models.store.tables.base import utc_now
from sparsight.models.store.tables.inspections import inspections
from sparsight.workers.examination import inspecting_version
from sparsight.workers.ingest.accepting import submit_inspections, wait_for_results
from sparsight.workers.service import Service

from harness.site import Site

QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run"
PATIENCE_MS = 120_000
_IDS = itertools.count(10**6)


@dataclass(frozen=True)
class Dashboard:
    service: Service
    url: str
    secrets: dict
    opened: ExitStack

    def client(self, role=None, secret=None):
        """With the cookie and the CSRF proof that a browser would have."""
        options = {"base_url": self.url, "timeout": 120, "trust_env": False, "verify": False}
        client = self.opened.enter_context(httpx.Client(**options))
        if role or secret:
            body, proof = {"token": secret or self.secrets[role]}, {"X-CSRF-Token": "none"}
            client.post("/api/dashboard/session", json=body, headers=proof).raise_for_status()
            page = client.get("/").text
            client.headers["X-CSRF-Token"] = re.search(r'name="csrf" content="(\w+)"', page)[1]
        return client

    def inspect(self, data, recipe="part", name="part.png", **origin):
        frame = NewInspection(
            name=name, key=self.service.storage.put(data), origin=Origin(**origin)
        )
        ids = submit_inspections(self.service, inspecting_version(self.service, recipe), [frame])
        return wait_for_results(self.service, ids)[0]

    def store(self, version, count, *, ago, apart=timedelta(0), defect=None, light=1.0, **origin):
        """Made-up results with no image, the last of them `ago`. `defect` is the rejects' type."""
        report = version.contents.report
        regions = (Region(40, 30, 8, 8, 50, 2.0, defect),) if defect else ()
        verdict = Verdict.REJECT if defect else Verdict.PASS
        score, pose = 2.0 if defect else min(report["scores"]), Pose(**report["poses"][0])
        inspection = Inspection(verdict, score, regions, pose=pose, brightness=light)
        frame = NewInspection(name="made-up.png", origin=Origin(**origin))
        with self.service.database.write() as connection:
            for before in reversed(range(count)):
                recording.add_inspections(connection, version, {(id := next(_IDS)): frame})
                aged = inspections.update().where(inspections.c.id == id)
                connection.execute(aged.values(created_at=utc_now() - ago - before * apart))
                recording.record_result(connection, id, inspection, shape=(96, 128))


@contextmanager
def _served(service):
    with service.database.write() as connection:
        secrets = {role.value: create_token(connection, f"the {role}", role) for role in Role}
    with serving(service, port=0) as url, ExitStack() as opened:
        yield Dashboard(service, url, secrets, opened)


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory, add_recipe):
    """Shared by a module's tests, with the recipe `part`."""
    with Site(tmp_path_factory.mktemp("dashboard"), concurrency=2) as site:
        add_recipe(service := site.service())
        with _served(service) as served:
            yield served


@pytest.fixture
def new_dashboard(service):
    """As it is on the first day."""
    with _served(service) as served:
        yield served


@pytest.fixture
def fleet_dashboard(fleet):
    """On PostgreSQL and Redis. It has no worker until `fleet.worker()`."""
    with _served(fleet.service()) as served:
        yield served


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import expect, sync_playwright

    executable = program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET.split())
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def visit(browser):
    """`with visit(dashboard) as page:` signs in. It fails on a console error that the test did not
    name, and on any request to another host."""

    @contextmanager
    def open_page(dashboard, role="admin", *, expected="(?!)", **options):
        faults, elsewhere = [], []
        with browser.new_context(base_url=dashboard.url, **options) as context:
            context.set_default_timeout(PATIENCE_MS)
            page = context.new_page()
            page.on("console", lambda said: said.type == "error" and faults.append(said.text))
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("request", lambda request: elsewhere.append(request.url))
            page.on("dialog", lambda dialog: dialog.accept())
            page.goto(sign_in_link(dashboard.url, dashboard.secrets[role]))
            page.wait_for_url(f"{dashboard.url}/")
            yield page
        assert [fault for fault in faults if not re.search(expected, fault)] == []
        assert [url for url in elsewhere if not url.startswith(f"{dashboard.url}/")] == []

    return open_page


@pytest.fixture(scope="module")
def page(dashboard, visit):
    """An admin's, in Berlin, shared by a module's tests."""
    with visit(dashboard, expected="status of 4", timezone_id="Europe/Berlin") as page:
        yield page


@pytest.fixture(scope="session")
def photo():
    """`photo(3)` is a new good part's PNG, and `photo(3, "melt")` a plainly defective one's."""
    from sparsight.models.imaging.decoding import encode_image
    from sparsight.models.imaging.simulator import SimulatedPart

    part = SimulatedPart((96, 128))

    def take(index, defect=None, *, stamped=False, exposure=1.0):
        image = part.render(700 + index, defect, strength=1.0).image
        if stamped:
            image[20:27, 50:60] //= 2
        return encode_image((image * exposure).clip(0, 255).astype("uint8"))

    return take
