"""The audit trail from every way in, the second admin, and the acceptance report."""

import base64
import getpass
import re
from urllib.parse import quote

import numpy as np
import pytest
import sqlalchemy as sa
from sparsight.models.imaging.decoding import decode_image, encode_image
from sparsight.models.store import outbox, recipes
from sparsight.models.store.access.tokens import Role, create_token
from sparsight.models.store.audit.trail import find_entries
from sparsight.models.store.tables.audit import audit_entries
from sparsight.workers.outputs import register_outputs


def entries(api, **query):
    return api.operator.get("/audit", params=query).json()["entries"]


def test_a_change_over_http_names_its_token_values_and_reason(api, add_recipe):
    add_recipe(api.service, "moved")
    why = {"Sparsight-Why": quote("Änderung 17: 5% mehr")}
    api.admin.post("/recipes/moved/versions/1/limit", json={"limit_scale": 1.2}, headers=why)
    api.admin.post("/recipes/moved/rollback")
    api.admin.patch("/recipes/moved", json={"name": "renamed"})
    renamed, back, activated, added, *_ = found = entries(api, recipe="renamed")
    assert (added["action"], activated["action"]) == ("version-added", "version-activated")
    assert (added["who"], added["via"], added["why"]) == (
        "the admin",
        "HTTP",
        "Änderung 17: 5% mehr",
    )
    assert activated["changes"].keys() == {"version", "checksum", "limit_scale"}
    assert activated["changes"]["limit_scale"] == {"from": 1.0, "to": 1.2}
    assert back["changes"]["limit_scale"] == {"from": 1.2, "to": 1.0}
    assert "Änderung" not in back["why"]
    assert renamed["changes"] == {"name": {"from": "moved", "to": "renamed"}}
    page = api.operator.get("/audit?recipe=renamed&limit=2").json()
    assert page["entries"] + entries(api, recipe="renamed", before=page["next_before"]) == found
    assert api.line.get("/audit").status_code == 403


def test_a_job_acts_for_whoever_started_it(api, dataset, zipped):
    body, why = zipped(dataset / "train/good"), {"Sparsight-Why": "new part"}
    api.admin.post("/recipes/new/trainings?wait=120&method=sparse", content=body, headers=why)
    found = entries(api, recipe="new")
    assert [each["action"] for each in found[-2:]] == ["version-added", "recipe-created"]
    assert {(each["who"], each["why"]) for each in found} == {("the admin", "new part")}


def test_commands_are_recorded_without_their_secrets(cli, site, add_recipe):
    site.values["webhook_url"] = "http://user:hush@127.0.0.1:9/hush?hush"
    add_recipe(service := site.service())
    register_outputs(service)
    secret = cli("token", "create", "anna", "--role", "admin", "--why", "new colleague").out.strip()
    cli("--why", "she left", "token", "revoke", "anna")
    for dry_run in (["--dry-run"], [], []):
        cli("retention", "set", "pass", "--images", "7", *dry_run)
    cli("retention", "models", "30")
    service.database.commit(outbox.unregister, "webhook")
    cli("recipes", "delete", "part", "--yes")
    trail = cli("audit", "--json")
    found = trail.json["entries"][::-1][3:]
    assert [(each["action"], each["why"]) for each in found] == [
        ("output-set", None),
        ("token-created", "new colleague"),
        ("token-revoked", "she left"),
        ("retention-set", None),
        ("retention-set", None),
        ("output-removed", None),
        ("recipe-deleted", None),
    ]
    assert found[0]["changes"]["host"]["to"] == "http://127.0.0.1:9"
    assert found[1]["who"] == getpass.getuser()
    assert secret not in trail.out
    assert "hush" not in trail.out
    assert "images_days: forever → 7.0" in cli("audit", "--action", "retention-set").out


def test_an_entry_shares_its_transaction_and_is_never_edited(each_service, add_recipe):
    database = each_service.database
    first = add_recipe(each_service)
    before = database.query(find_entries)

    def fail_after_a_change(connection):
        recipes.add_version(connection, "part", first.contents, note="lost", activate=True)
        raise LookupError

    with pytest.raises(LookupError):
        database.commit(fail_after_a_change)
    for edit in (audit_entries.update().values(who="nobody"), audit_entries.delete()):
        with pytest.raises(sa.exc.DBAPIError, match="never edited"), database.write() as connection:
            connection.execute(edit)
    assert database.query(find_entries) == before != []


def test_an_activation_waits_for_a_second_admin(api, add_recipe):
    add_recipe(api.service, "guarded")
    ben = {
        "Authorization": f"Bearer {api.service.database.commit(create_token, 'ben', Role.ADMIN)}"
    }
    path = "/recipes/guarded"

    def active():
        return api.admin.get(path).json()["active_version"]

    api.admin.put(f"{path}/second-admin", json={"required": True})
    moved = api.admin.post(f"{path}/versions/1/limit", json={"limit_scale": 0.9}).json()
    assert (moved["active"], moved["requested_by"]) == (False, "the admin")
    assert api.admin.post(f"{path}/versions/2/activate").json()["code"] == "second_admin"
    assert active() == 1
    assert api.admin.post(f"{path}/versions/2/activate", headers=ben).json()["active"]
    (entry,) = entries(api, recipe="guarded", limit=1)
    assert (entry["who"], entry["changes"]["requested_by"]["to"]) == ("ben", "the admin")

    assert api.admin.post(f"{path}/rollback", headers=ben).status_code == 409
    assert active() == 2
    assert api.admin.post(f"{path}/rollback").json()["version"] == active() == 1
    assert api.admin.post(f"{path}/versions/2/activate", headers=ben).status_code == 409, "used up"

    for headers, required in (({}, True), ({}, True), (ben, False)):
        rule = api.admin.put(f"{path}/second-admin", json={"required": False}, headers=headers)
        assert rule.json()["required"] is required
    assert api.admin.post(f"{path}/versions/2/activate").json()["active"]


def test_the_report_counts_parts_and_shows_each_miss(api, good, bad, zipped):
    shots = {"good/a@1": good, "good/a@2": good, "good/b@1": good, "good/b@2": bad}
    shots |= {"<i>pit/a@1": bad, "<i>pit/a@2": bad, "<i>pit/c": good, "good/broken": b"no image"}
    upload = zipped({f"{name}.png": data for name, data in shots.items()})
    job = api.admin.post("/recipes/part/reports?wait=120", content=upload).json()
    result = job["result"]
    assert [(result[n]["count"], result[n]["total"]) for n in ("false_rejects", "escapes")] == [
        (1, 2),
        (1, 2),
    ]
    assert result["agreement"]["shots"] == [[3, 1], [0, 2]]
    assert [miss["image"] for miss in result["misses"]] == ["<i>pit/c.png", "good/b@2.png"]
    page = api.operator.get(f"/jobs/{job['id']}/report").text
    assert api.admin.get("/recipes/part/versions/1").json()["checksum"] in page
    for said in ("This report is incomplete", "broken.png", "exact copies", "was trained on"):
        assert said in page
    assert "<i>" not in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    pictures = [base64.b64decode(each.removeprefix("data:image/jpeg;base64,")) for each in sources]
    assert [decode_image(each, name="miss").shape for each in pictures] == [(300, 604, 3)] * 2


def test_the_checksum_follows_a_version_through_export(cli, service, add_recipe, dataset, tmp_path):
    checksum = add_recipe(service).checksum
    cli("export", "part", tmp_path / "part.sparsight")
    assert cli("import", tmp_path / "part.sparsight", "--name", "copy").code == 0
    assert cli("report", "copy", dataset, tmp_path / "report.html").code == 0
    assert checksum in (tmp_path / "report.html").read_text()
    assert cli("recipes", "limit", "copy", "1.1", "--json").json["checksum"] != checksum


def test_a_specification_is_in_trail_and_report(cli, service, add_recipe, dataset, tmp_path):
    add_recipe(service)
    (tmp_path / "seal.png").write_bytes(encode_image(np.indices((96, 128))[1] < 40))
    zone = 'pixel_size_mm = 0.1\n[[zone]]\nname = "seal"\nmask = "seal.png"\n'
    for length in (0.5, 0.7):
        (tmp_path / "spec.toml").write_text(f"{zone}[[allow]]\nmax_length_mm = {length}\n")
        assert cli("spec", "part", tmp_path / "spec.toml").code == 0
    change = cli("audit", "--json").json["entries"][0]["changes"]["specification.allow"]
    assert [change[side][0]["max_length_mm"] for side in ("from", "to")] == [0.5, 0.7]
    assert "data:" not in cli("audit", "--json").out
    cli("report", "part", dataset, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    for said in ("0.7 mm", "Every other defect rejects.", "(an image)"):
        assert said in page


def test_the_second_admin_holds_on_either_database(cli, each_service, add_recipe, monkeypatch):
    add_recipe(each_service)
    monkeypatch.setenv("LOGNAME", "anna")
    assert cli("second-admin", "part", "on", "--json").json["required"]
    assert "anna has asked to activate version 2" in cli("recipes", "limit", "part", "0.9").out
    assert cli("recipes", "activate", "part", "2").code == 2
    monkeypatch.setenv("LOGNAME", "ben")
    assert cli("recipes", "activate", "part", "2", "--json").json["active"]
