"""A short way through the dependencies, which `.ci/lowest-bounds` also takes with the oldest."""

import subprocess
import sys

import httpx
from sparsight.api.cli.commands import COMMANDS
from sparsight.api.server import serving

IMPORT_ALL = """
import pkgutil
for name in ("sparsight.api", "sparsight.workers", "sparsight.models"):
    for module in pkgutil.walk_packages(pkgutil.resolve_name(name).__path__, f"{name}."):
        if not module.name.endswith(("__main__", "migrations.env")):
            __import__(module.name)
"""


def test_every_module_imports_and_every_command_has_help(cli):
    # Apart, since a pool process's module would register its tasks with every later service.
    subprocess.run([sys.executable, "-P", "-c", IMPORT_ALL], check=True)
    for name, *_ in (row for rows in COMMANDS.values() for row in rows):
        assert cli(name, "--help").code == 0, name


def test_a_fleet_trains_and_inspects_over_http(site, redis_server, cli, dataset):
    site.values["broker_url"] = redis_server.url
    site.worker()
    trained = cli("train", "part", dataset / "train/good", "--method", "paper")
    assert trained.code == 0, trained.err
    token = cli("token", "create", "engineer", "--role", "admin").out.strip()
    headers = {"Authorization": f"Bearer {token}"}
    with (
        serving(site.service(), port=0) as url,
        httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client,
    ):
        image = min((dataset / "test/good").iterdir()).read_bytes()
        answer = client.post("/api/v1/recipes/part/inspections?wait=90", files={"file": image})
        assert answer.json()["verdict"] in ("pass", "reject"), answer.text
        proof = {"X-CSRF-Token": "none"}
        client.post("/api/dashboard/session", json={"token": token}, headers=proof)
        picture = f"/api/v1/inspections/{answer.json()['id']}/overlay"
        for path in ("/readyz", "/metrics", "/openapi.json", "/recipes", "/quality", picture):
            assert client.get(path).status_code == 200, path
