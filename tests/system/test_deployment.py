"""deploy/ without a container engine: check its files, and run its topology as processes."""

import json
import os
import re
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.neighbours import Receiver
from harness.processes import Process, free_port, listens
from harness.site import Site

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
PASSWORDS = {"POSTGRES_PASSWORD": "a1" * 12, "REDIS_PASSWORD": "b2" * 12}


def manifests():
    paths = (DEPLOY / "kubernetes").glob("*.yaml")
    documents = (each for path in paths for each in yaml.safe_load_all(path.read_text()))
    return {(each["kind"], each.get("metadata", {}).get("name")): each for each in documents}


def container(deployment):
    return manifests()["Deployment", deployment]["spec"]["template"]["spec"]["containers"][0]


@pytest.fixture
def compose(program, tmp_path):
    def config(**variables):
        command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format=json"]
        variables["HOME"] = str(tmp_path)
        return subprocess.run(command, cwd=DEPLOY, env=variables, capture_output=True, text=True)

    return config


def test_compose_has_no_default_password_and_opens_only_loopback(compose):
    for name, password in PASSWORDS.items():
        assert "required variable" in compose(**{name: password}).stderr
    services = json.loads(compose(**PASSWORDS).stdout)["services"]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [(port["host_ip"], port["target"]) for port in ports] == [("127.0.0.1", 8000)]


def test_the_pins_fit_the_project_and_name_no_host():
    lines = (DEPLOY / "requirements.txt").read_text().splitlines()
    assert all(re.fullmatch(r"[a-z0-9-]+==[\w.]+", line) for line in lines)
    pins = dict(line.split("==") for line in lines)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for wanted in map(Requirement, project["dependencies"] + extras["s3"] + extras["deep"]):
        pin = pins.get(canonicalize_name(wanted.name))
        assert pin and pin in wanted.specifier, f"{wanted}: run `make requirements`"  # noqa: PT018


def test_the_image_is_built_from_files_that_reach_the_builder():
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    copies = [line.split()[1:-1] for line in lines if re.match("COPY (?!--from)", line)]
    ignored = (DEPLOY / "Dockerfile.dockerignore").read_text().splitlines()
    for source in (source for copy in copies for source in copy):
        assert (ROOT / source).exists()
        assert f"!{source}" in ignored


def test_systemd_accepts_the_units(program, tmp_path):
    installed = Path(sys.executable).with_name("sparsight")
    for unit in (DEPLOY / "systemd").iterdir():
        text = unit.read_text().replace("/opt/sparsight/bin/sparsight", str(installed))
        (tmp_path / unit.name).write_text(text)
    command = [program("systemd-analyze"), "verify", "--man=no", *tmp_path.iterdir()]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert (checked.returncode, [x for x in checked.stderr.splitlines() if "sparsight" in x]) == (
        0,
        [],
    )


def test_the_backup_unit_refuses_a_bare_mount_point(tmp_path):
    unit = (DEPLOY / "systemd/sparsight-backup.service").read_text()
    check = re.search(r"ExecStartPre=/bin/sh -c '(.*)'", unit)[1]
    command = ["/bin/sh", "-c", check.replace("$$", "$").replace("%%", "%")]

    def accepts(folder, **variables):
        variables |= {"SPARSIGHT_HOME": str(tmp_path), "BACKUP_FOLDER": str(folder)}
        return subprocess.run(command, env=variables | {"PATH": os.defpath}).returncode == 0

    assert not accepts(tmp_path)
    assert not accepts("/")
    assert accepts(tmp_path, BACKUP_ON_OWN_DISK="yes")
    assert accepts("/dev/shm")


def test_kubernetes_stops_the_old_pods_before_it_starts_new_ones():
    assert manifests()["Deployment", "any"]["spec"]["strategy"] == {"type": "Recreate"}


def test_kubernetes_runs_the_commands_that_compose_does(compose):
    services = json.loads(compose(**PASSWORDS, WORKER_CORES="4").stdout)["services"]
    assert container("sparsight-api")["args"] == services["api"]["command"]
    assert container("sparsight-worker")["args"] == services["worker"]["command"]
    assert container("sparsight-worker")["resources"]["requests"]["cpu"] == "4"
    target = manifests()["ScaledObject", "sparsight-worker"]["spec"]["scaleTargetRef"]["name"]
    assert "replicas" not in manifests()["Deployment", target]["spec"]


def test_the_topology_runs_as_processes(
    compose, program, postgres_server, add_recipe, dataset, cli, tmp_path
):
    """Compose's commands and variables, with loopback ports in place of its network."""
    api_port, redis_port = free_port(), free_port()
    database = postgres_server.new_database()
    places = {
        "postgres:5432/sparsight": database.partition("@")[2],
        "redis:6379": f"127.0.0.1:{redis_port}",
        "0.0.0.0": "127.0.0.1",
    }
    with ExitStack() as running:
        receiver = running.enter_context(Receiver())
        outputs = {"WEBHOOK_URL": receiver.url, "WEBHOOK_SECRET": "s" * 16}
        text = compose(**PASSWORDS, **outputs, WORKERS="1", WORKER_CORES="1").stdout
        for inside, here in places.items():
            text = text.replace(inside, here)
        services = json.loads(re.sub(r"\b8000\b", str(api_port), text))["services"]
        assert services["api"]["environment"] == services["worker"]["environment"]
        values = {k[10:].lower(): v for k, v in services["api"]["environment"].items() if v}
        site = running.enter_context(Site(tmp_path / "host", **values))

        name, *options = services["redis"]["command"]
        command = [program(name), *options, "--bind", "127.0.0.1", "--port", redis_port]
        redis = Process(command, tmp_path / "redis.log", cwd=tmp_path)
        running.callback(redis.kill)
        api = site.start(*services["api"]["command"])
        add_recipe(site.service())
        token = cli("token", "create", "camera", "--role", "line", on=site).out.strip()
        api.until(lambda: listens(api_port), "the API")
        assert (
            subprocess.run([sys.executable, *services["api"]["healthcheck"]["test"][2:]]).returncode
            == 0
        )
        client = running.enter_context(
            httpx.Client(base_url=f"http://127.0.0.1:{api_port}", timeout=60)
        )
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert client.get(container("sparsight-api")[probe]["httpGet"]["path"]).is_success

        (trigger,) = manifests()["ScaledObject", "sparsight-worker"]["spec"]["triggers"]

        def backlog():
            with psycopg.connect(database) as connection:
                return connection.execute(trigger["metadata"]["query"]).fetchone()[0]

        client.headers["Authorization"] = f"Bearer {token}"
        paths = sorted(dataset.glob("test/*/*.png"))
        url = "/api/v1/recipes/part/inspections"
        ids = {client.post(url, content=path.read_bytes()).json()["id"] for path in paths}
        assert backlog() == len(paths)
        replicas = range(services["worker"]["deploy"]["replicas"])
        workers = [site.start(*services["worker"]["command"]) for _ in replicas]
        workers[0].until(lambda: {post.json["id"] for post in receiver.posts} == ids, "results")
        assert {post.json["verdict"] for post in receiver.posts} == {"pass", "reject"}
        assert backlog() == 0
        assert any((tmp_path / "appendonlydir").iterdir())
        assert workers[0].stop() in (0, 143)
        assert api.stop() in (0, 143)
        for process in (api, *workers):
            assert not any(password in process.output for password in PASSWORDS.values())
