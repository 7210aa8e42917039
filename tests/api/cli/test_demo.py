import re

import httpx
from sparsight.models.imaging.simulator import SimulatedPart
from sparsight.models.store.parts.records import find_parts
from sparsight.models.store.recipes import list_versions

from harness.processes import wait_until

DEMO = "sparsight.api.cli.demo"


def test_without_a_terminal_the_demo_ends_by_itself(cli, add_recipe, monkeypatch, tmp_path):
    # The next test covers the learning.
    monkeypatch.setattr(f"{DEMO}._learn", lambda service, *_: add_recipe(service, "demo"))
    monkeypatch.setattr(f"{DEMO}.SimulatedPart", lambda _: SimulatedPart((96, 128)))
    outcome = cli("demo", "--out", tmp_path / "demo")
    assert outcome.code == 0, outcome.err
    verdicts = [line.split()[0] for line in outcome.out.splitlines() if "demo/new" in line]
    assert set(verdicts) == {"pass", "reject"}
    assert len(list((tmp_path / "demo/overlays").rglob("*.png"))) == len(verdicts)


def test_the_demo_learns_and_then_serves_a_running_line(site, tmp_path):
    demo = site.start("demo", "--serve", "--out", tmp_path / "demo", "--height", 96)
    demo.until(lambda: re.search(r"sign-in#\S+\s", demo.output), "the link")
    url, token = re.search(r"(http\S+)/sign-in#(\S+)", demo.output).groups()
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as browser:
        browser.post("/api/dashboard/session", json={"token": token}, headers={"X-CSRF-Token": ""})
        wait_until(lambda: "SIM-" in browser.get("/").text, "a part of the simulated line")
        assert "Nearest real crops" in browser.get("/boundary").text
    assert demo.stop() == 0
    with site.service().database.read() as connection:
        notes = [version.note.split()[0] for version in list_versions(connection, "demo")]
    assert notes == ["trained", "tuned", "learned"]


def test_the_demo_runs_a_simulated_cell(cli, service, add_recipe, monkeypatch, tmp_path):
    def wait_for_a_part(service, **_):
        wait_until(lambda: [part for part in service.database.query(find_parts) if part.verdict])

    monkeypatch.setattr(f"{DEMO}._learn", lambda service, *_: add_recipe(service, "demo"))
    monkeypatch.setattr(f"{DEMO}.SimulatedPart", lambda _: SimulatedPart((96, 128)))
    monkeypatch.setattr("sparsight.api.server.run_server", wait_for_a_part)
    outcome = cli("demo", "--cell", "--out", tmp_path / "demo")
    assert outcome.code == 0, outcome.err
    first = service.database.query(find_parts)[-1]
    assert (first.part_id[:4], list(first.views)) == ("SIM-", ["top", "bottom"])


def test_the_demo_leaves_a_recipe_of_that_name_alone(cli, service, add_recipe, tmp_path):
    add_recipe(service, "demo")
    assert cli("demo", "--no-serve", "--out", tmp_path / "demo").code == 2
