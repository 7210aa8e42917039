"""Masters guard activation, and a check takes a line's images in their place."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sparsight.models.imaging.decoding import decode_image, encode_image
from sparsight.models.store import outbox
from sparsight.models.store.inspections.results import Filter
from sparsight.models.store.masters.standing import master_hold
from sparsight.models.store.recipes import get_recipe
from sparsight.models.store.statistics import quality
from sparsight.models.store.tables.base import utc_now
from sparsight.models.store.tables.masters import master_checks


@pytest.fixture
def recipe(api, add_recipe, good, bad, request):
    return with_masters(api, add_recipe, good, bad, request.node.name)


def with_masters(api, add_recipe, good, bad, name):
    add_recipe(api.service, name)
    for file, expected in ((("G1.png", good), "pass"), (("B1.png", bad), "reject")):
        path = f"/recipes/{name}/masters?expected={expected}"
        assert api.admin.post(path, files={"files": file}).json()["warnings"] == []
    return name


def start(api, recipe):
    return api.operator.post(f"/recipes/{recipe}/master-checks?line=A").json()["id"]


def run_check(api, recipe, *images):
    id = start(api, recipe)
    for image in images:
        api.inspect(image, recipe, line="A")
    return api.line.get(f"/master-checks/{id}").json()


def hold(api, recipe, line="A"):
    database = api.service.database
    return database.query(master_hold, {database.query(get_recipe, recipe).id: recipe}, line)


def age_checks(api, **columns):
    with api.service.database.write() as connection:
        connection.execute(master_checks.update().values(**columns))


def test_no_version_that_misjudges_a_master_goes_live(api, recipe, dataset, zipped):
    another = {"files": ("G2.png", (dataset / "test/good/001.png").read_bytes())}
    api.admin.post(f"/recipes/{recipe}/masters?expected=pass", files=another)
    limit = f"/recipes/{recipe}/versions/1/limit?allow_escapes=true"
    for scale, fault in ((100, "the bad master B1 passed"), (0.05, "good master G2 was rejected")):
        refusal = api.admin.post(limit, json={"limit_scale": scale}).json()
        assert refusal["code"] == "masters"
        assert fault in refusal["detail"]
    api.admin.post(limit, json={"limit_scale": 100, "activate": False})
    activate = f"/recipes/{recipe}/versions/2/activate?allow_escapes=true"
    assert api.admin.post(activate).json()["code"] == "masters"
    api.admin.delete(f"/recipes/{recipe}/masters?name=B1")
    assert api.admin.post(activate).json()["active"]
    (entry,) = api.admin.get("/audit", params={"limit": 1}).json()["entries"]
    assert entry["changes"]["allow_escapes"]["to"] is True

    unseen = (dataset / "test/good/000.png").read_bytes()
    added = api.admin.post(f"/recipes/{recipe}/masters?expected=reject", files={"f": ("x", unseen)})
    assert added.json()["warnings"] == ["the bad master x passed"]
    training = f"/recipes/{recipe}/trainings?wait=120&method=sparse"
    trained = api.admin.post(training, content=zipped(dataset / "train/good")).json()["result"]
    assert (trained["active"], trained["objection"]) == (False, "the bad master x passed")


def test_masters_count_in_no_yield_and_reach_no_output(each_site, served, add_recipe, good, bad):
    with served(each_site.service()) as api:
        recipe, database = with_masters(api, add_recipe, good, bad, "part"), api.service.database
        database.commit(outbox.register, "webhook")
        id = start(api, recipe)
        assert api.inspect(good, line="B")["line"] == "B"
        shots = [api.inspect(image, line="A", part_id="m") for image in (good, bad, good)]
        assert [shot["line"] for shot in shots] == ["master check", "master check", "A"]
        assert api.line.get(f"/master-checks/{id}").json()["state"] == "passed"
        for wanted in (Filter(), Filter(recipe=recipe), Filter(since=utc_now() - timedelta(0, 50))):
            counts = database.query(quality.totals, wanted)
            assert (counts.passed, counts.total) == (2, 2)
        assert database.query(outbox.output_states)[0].waiting == 2


def test_a_wrong_verdict_stands_until_a_check_passes(api, recipe, good, bad):
    assert hold(api, recipe) is None
    assert run_check(api, recipe, good, good)["state"] == "failed"
    assert "failed: the bad master B1 passed" in hold(api, recipe)
    assert hold(api, recipe, "B") is None
    id = start(api, recipe)
    assert hold(api, recipe) is None, "the masters must be able to reach the camera"
    assert api.operator.post(f"/master-checks/{id}/cancel").json()["state"] == "abandoned"
    assert "failed" in hold(api, recipe)
    assert run_check(api, recipe, good, bad)["state"] == "passed"
    assert hold(api, recipe) is None
    latest = api.admin.get("/audit", params={"recipe": recipe, "limit": 2}).json()["entries"]
    assert [(e["action"], e["who"]) for e in latest] == [
        ("check-passed", "the operator"),
        ("check-failed", "the operator"),
    ]


def test_a_dark_or_unreadable_frame_is_no_defect_found(api, recipe, good):
    dark = encode_image(decode_image(good, name="good") // 20)
    for image, fault in ((dark, "not for its defect"), (b"no image", "could not be inspected")):
        check = run_check(api, recipe, good, image)
        assert check["state"] == "failed"
        assert fault in check["masters"][1]["fault"]


def test_a_required_check_that_is_due_lets_no_part_pass(api, recipe, good, bad):
    api.admin.put(f"/recipes/{recipe}/masters/interval", json={"every_hours": 8})
    assert "is due" in api.inspect(good, recipe, line="A")["error"]
    assert api.inspect(good, recipe, line="dashboard")["verdict"] == "pass"
    run_check(api, recipe, good, bad)
    assert api.inspect(good, recipe, line="A")["verdict"] == "pass"
    assert api.inspect(good, recipe, line="B")["verdict"] == "error"
    age_checks(api, decided_at=utc_now() - timedelta(hours=7.9))
    assert hold(api, recipe) is None
    age_checks(api, decided_at=utc_now() - timedelta(hours=8.1))
    assert "is due" in hold(api, recipe)
    assert api.inspect(good, recipe, line="A")["verdict"] == "error"


def test_a_forgotten_check_takes_no_production_part(api, recipe, good):
    start(api, recipe)
    age_checks(api, until=utc_now())
    assert api.inspect(good, recipe, line="A")["line"] == "A"


def test_mistakes_are_refused(api, recipe, good):
    masters = f"/recipes/{recipe}/masters"
    for file, status in ((("G2.png", good), 409), (("G3.png", b"text"), 422)):
        assert api.admin.post(f"{masters}?expected=reject", files={"f": file}).status_code == status
    assert api.admin.put(f"{masters}/interval", json={"every_hours": 0}).status_code == 422
    assert api.operator.delete(f"{masters}?name=G1").status_code == 403
    assert api.admin.post("/recipes/part/master-checks").status_code == 409
    api.admin.put(f"{masters}/interval", json={"every_hours": 8})
    assert [api.admin.delete(f"{masters}?name={n}").status_code for n in ("G1", "B1")] == [200, 409]


def test_the_command_guides_the_operator(cli, service, served, add_recipe, good, bad, tmp_path):
    add_recipe(service)
    for name, image, flag in (("G1.png", good, "--good"), ("B1.png", bad, "--bad")):
        (tmp_path / name).write_bytes(image)
        assert cli("masters", "add", "part", tmp_path / name, flag).code == 0

    def operator(api):
        deadline_s = time.monotonic() + 120
        while not api.line.get("/recipes/part/masters").json()["checks"]:
            assert time.monotonic() < deadline_s
            time.sleep(0.02)
        return [api.inspect(bad) for _ in range(2)]

    with served(service) as api, ThreadPoolExecutor() as pool:
        pool.submit(operator, api)
        checked = cli("masters", "check", "part")
    assert checked.code == 1
    assert "Run the master G1 through the camera (1 of 2)" in checked.err
    assert "the good master G1 was rejected" in checked.out
    assert "failed" in cli("masters", "list", "part").out
