import json
import logging
import re
import sys
from datetime import timedelta

from prometheus_client.parser import text_string_to_metric_families
from sparsight.api.logs import JsonFormatter
from sparsight.models.store.access.tokens import Role, create_token, revoke_token
from sparsight.models.store.errors import OutageError

SUBMIT = "/recipes/part/inspections"
REVIEWING = {"label_sample", "add_review", "claim_review"}
CHECKING = {"start_master_check", "cancel_master_check"}
FOR_A_LINE = {
    *("list_masters", "get_master_check", "list_parts", "get_part"),
    *("submit_image", "submit_batch", "get_inspection", "list_inspections", "metrics"),
    *("get_thumbnail", "get_preview", "get_overlay", "get_crop"),
}


def _metrics(api):
    families = text_string_to_metric_families(api.line.get(f"{api.url}/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_every_operation_checks_the_role(api):
    paths = api.stranger.get(f"{api.url}/openapi.json").json()["paths"]
    assert len(paths) > 30
    for path in paths.keys() - {"/healthz", "/readyz"}:
        url = api.url + re.sub(r"\{\w+\}", "999999", path)
        for method, operation in paths[path].items():
            name = operation["operationId"]
            reads = method == "get" and name != "export_version"
            for_operator = reads or name in REVIEWING | CHECKING
            assert api.stranger.request(method, url).status_code == 401, name
            assert (api.line.request(method, url).status_code != 403) == (name in FOR_A_LINE), name
            assert (api.operator.request(method, url).status_code != 403) == for_operator, name
            assert api.admin.request(method, url).status_code in (200, 404, 422), name


def test_the_document_names_every_field_of_an_answer(api, good):
    schemas = api.stranger.get(f"{api.url}/openapi.json").json()["components"]["schemas"]
    inspection = api.inspect(good)
    for name, path in (
        ("Inspection", f"/inspections/{inspection['id']}"),
        ("Job", f"/jobs/{inspection['id']}"),
        ("History", "/recipes/part"),
        ("Version", "/recipes/part/versions/1"),
        ("Yield", "/statistics/yield"),
    ):
        assert api.admin.get(path).json().keys() == schemas[name]["properties"].keys(), name


def test_a_revoked_or_expired_token_stops_working_at_once(api):
    def status(secret):
        return api.stranger.get(
            "/recipes", headers={"Authorization": f"Bearer {secret}"}
        ).status_code

    with api.service.database.write() as connection:
        secret = create_token(connection, "brief", Role.ADMIN)
        expired = create_token(connection, "old", Role.ADMIN, lifetime=timedelta(seconds=-1))
    assert (status(secret), status(expired), status(secret[:-1])) == (200, 401, 401)
    with api.service.database.write() as connection:
        revoke_token(connection, "brief")
    assert status(secret) == 401


def test_the_documentation_loads_nothing_from_elsewhere(api):
    page = api.stranger.get(f"{api.url}/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert assets
    assert "://" not in page
    assert {api.stranger.get(api.url + asset).status_code for asset in assets} == {200}


def test_a_full_backlog_refuses_until_there_is_room(fleet, served, add_recipe, good):
    add_recipe(service := fleet.service())
    with served(service, max_backlog=3) as api:

        def send(key):
            return api.line.post(SUBMIT, content=good, headers={"Idempotency-Key": key})

        # No worker runs, so the wait ends without a verdict.
        assert api.line.post(f"{SUBMIT}?wait=0.05", content=good).status_code == 202
        second = send("2").json()["id"]
        assert api.line.post(f"{SUBMIT}/batch", files=[("a", good)] * 2).status_code == 503
        assert api.line.post(f"{SUBMIT}/batch", files=[("a", good)] * 4).status_code == 413
        assert send("3").status_code == 202
        for refused in (send("4"), api.line.post(SUBMIT, content=good)):
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
            assert "backlog is full" in refused.json()["detail"]
        assert (send("2").json()["id"], api.count()) == (second, 3)
        assert api.line.get(f"/inspections/{second}").json()["verdict"] is None
        metrics = _metrics(api)
        assert metrics["sparsight_backlog_jobs", "inspect"] == 3
        assert metrics["sparsight_oldest_job_age_seconds", "inspect"] > 0
        assert metrics["sparsight_live_workers",] == 0

        assert api.admin.post(f"/jobs/{second}/cancel").json()["state"] == "cancelled"
        assert api.line.get(f"/inspections/{second}").json()["verdict"] == "error"
        assert api.admin.post(f"/jobs/{second}/cancel").status_code == 409
        assert send("4").status_code == 202
        assert api.admin.post(f"/jobs/{second}/retry").status_code == 202
        assert _metrics(api)["sparsight_inspection_errors", "part"] == 0


def test_a_full_disk_refuses_uploads_but_not_reads(site, served, add_recipe, good):
    add_recipe(site.service())
    site.values["min_free_mb"] = 10**9
    with served(site.service()) as api:
        for path in (SUBMIT, "/recipes/part/trainings"):
            refused = api.admin.post(path, content=good)
            assert (refused.status_code, refused.headers["Retry-After"]) == (503, "2")
            assert "disk is full" in refused.json()["detail"]
        assert api.count() == 0


def test_metrics_follow_the_line(api, good):
    api.inspect(good)
    before = _metrics(api)
    api.inspect(good)
    after = _metrics(api)
    passes = ("sparsight_inspections_total", "part", "pass")
    assert after[passes] == before[passes] + 1
    assert after["sparsight_live_workers",] == 1
    assert after["sparsight_inspection_latency_seconds", "0.5"] > 0
    assert any("/recipes/{recipe}/inspections" in "".join(key) for key in after)


def test_an_outage_is_a_503_that_names_no_address(api, monkeypatch):
    assert api.stranger.get(f"{api.url}/readyz").status_code == 200

    def away():
        text = "the database postgresql://app@db.example/line is unavailable: refused"
        raise OutageError(text, cause="database")

    monkeypatch.setattr(api.service.database, "read", away)
    for response in (api.stranger.get(f"{api.url}/readyz"), api.line.post(SUBMIT, content=b"x")):
        assert (response.status_code, response.headers["Retry-After"]) == (503, "2")
        assert response.json() == {
            "detail": "the database is unavailable",
            "code": "unavailable",
            "data": {"cause": "database"},
        }
    assert api.stranger.get(f"{api.url}/healthz").status_code == 200


def test_logs_strike_out_secrets():
    secret = "sps_" + "a-B_" * 11
    try:
        raise ValueError("redis://:hunter2@cache/0 and host=db password=hunter2")
    except ValueError:
        record = logging.makeLogRecord(
            {"msg": f"two\nlines {secret}", "exc_info": sys.exc_info(), "fields": {"path": secret}}
        )
    line = JsonFormatter().format(record)
    assert "hunter2" not in line
    assert "\n" not in line
    assert (json.loads(line)["message"], json.loads(line)["path"]) == (
        "two\nlines sps_***",
        "sps_***",
    )
