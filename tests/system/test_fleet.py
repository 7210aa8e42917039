"""Real `sparsight` processes: the same results everywhere, and clean stops."""

import os
import random
import select
import signal
import socket
import socketserver
import subprocess
import threading

import pytest
from sparsight.models import read_image
from sparsight.models.imaging.simulator import write_dataset
from sparsight.models.store.inspections.results import Filter, stream_results
from sparsight.models.store.jobs import presence
from sparsight.models.store.jobs.records import NewJob, State, count_open, get_job, list_jobs
from sparsight.models.store.recipes import list_recipes
from sparsight.workers.ingest.file_stream import inspect_files
from sparsight.workers.queue.waiting import obstacle, wait_for_job

from harness.processes import wait_until
from harness.site import SPARSIGHT


def read(service, query, *arguments, **options):
    with service.database.read() as connection:
        return query(connection, *arguments, **options)


def results(service):
    return list(stream_results(service.database, Filter()))


@pytest.fixture
def many(tmp_path, dataset):
    """More files than a test lets finish."""
    folder = tmp_path / "many"
    folder.mkdir()
    for index in range(3000):
        os.link(dataset / "test/good/000.png", folder / f"{index:04}.png")
    return folder


def start_long_training(site, service, folder):
    """A large program for each of many images takes far longer than these tests wait."""
    write_dataset(folder, shape=(96, 128), train=200, good=0, per_type=0)
    options = ("--method", "original", "--resolution", 96, "--max-atoms", 12)
    command = site.start("train", "slow", folder / "train/good", *options)

    def running():
        jobs = read(service, list_jobs, kinds=["train"], states=[State.RUNNING])
        return next((job for job in jobs if job.stage), None)

    return command, command.until(running, "the training to start")


def test_a_fleet_gives_the_results_of_python_and_stops_cleanly(
    fleet, cli, service, dataset, detector, add_recipe, tmp_path
):
    fleet.values["lease_s"] = 15
    worker, remote = fleet.worker(2), fleet.service()
    assert cli("train", "part", dataset / "train/good", "--method", "sparse", on=fleet).code == 0
    paths = sorted((dataset / "test").rglob("*.png"))
    expected = {str(path): detector.inspect(read_image(path)).score for path in paths}
    embedded = inspect_files(service, add_recipe(service), paths[::-1])
    assert {result.image: result.score for result in embedded} == expected
    random.Random(0).shuffle(paths)
    records = cli("inspect", "part", *paths, "--json", on=fleet).records
    assert [record["image"] for record in records] == list(map(str, paths))
    assert {record["image"]: record["score"] for record in records} == expected
    figures = [cli("evaluate", "part", dataset, "--json", **on).json for on in ({}, {"on": fleet})]
    assert figures[0] | {"sheet": None} == figures[1] | {"sheet": None}

    command, job = start_long_training(fleet, remote, tmp_path / "long")
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0, worker.output
    assert "Traceback" not in worker.output
    job = read(remote, get_job, job.id)
    assert (job.state, job.losses) == (State.QUEUED, 0)
    assert read(remote, presence.live_workers) == []
    assert "no worker is running" in obstacle(remote, job.id)
    command.until(lambda: "waiting: no worker is running" in command.output, "its explanation")


def test_a_worker_leaves_a_connection_to_redis_that_has_fallen_silent(site, redis_server):
    """As after a failover, or behind a firewall that has forgotten it: nothing closes it."""
    relayed, silenced = set(), []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            relayed.add(self)
            with socket.create_connection(("127.0.0.1", redis_server.port)) as redis:
                ends = {self.request: redis, redis: self.request}
                while self in relayed:
                    for end in select.select(ends, [], [], 0.02)[0]:
                        if not (data := end.recv(1 << 16)):
                            return
                        ends[end].sendall(data)
            silenced.append(self.request.dup())

    class Relays(socketserver.ThreadingTCPServer):
        daemon_threads = True

        def shutdown_request(self, request):
            request.close()

    with Relays(("127.0.0.1", 0), Relay) as relays:
        threading.Thread(target=relays.serve_forever, args=(0.02,), daemon=True).start()
        site.values["broker_url"] = f"redis://127.0.0.1:{relays.server_address[1]}/0"
        worker = site.worker(1)
        wait_until(lambda: redis_server.client.info()["blocked_clients"])
        relayed.clear()
        wait_until(lambda: not redis_server.client.info()["blocked_clients"])
        service = site.service()
        job_id = service.submit(NewJob("inspect", {"key": None, "error": "unreadable"}))
        # Left to Celery's defaults, the worker would stand idle for 50 s.
        assert wait_for_job(service, job_id, timeout_s=30).error == "unreadable"
        assert "Warning" not in worker.output
        worker.kill()
        relays.shutdown()
    for end in silenced:
        end.close()


def test_ctrl_c_cancels_a_training_and_leaves_nothing(site, service, tmp_path):
    command, job = start_long_training(site, service, tmp_path / "long")
    command.signal(signal.SIGINT)
    assert command.wait() == 130
    assert "Traceback" not in command.output
    assert read(service, get_job, job.id).state is State.CANCELLED
    assert read(service, list_recipes) == []
    assert not list(site.folder.rglob("*.part"))


def test_ctrl_c_ends_a_stream_with_no_image_in_limbo(site, service, add_recipe, many):
    add_recipe(service)
    command = site.start("inspect", "part", many)
    command.until(lambda: "0000.png" in command.output, "the first result")
    command.signal(signal.SIGINT)
    assert command.wait() == 130
    assert "Traceback" not in command.output
    assert read(service, count_open) == 0
    stored = results(service)
    assert len(stored) < 3000
    assert all(result.verdict != "error" or "cancelled" in result.error for result in stored)
    assert not list(site.folder.rglob("*.part"))


def test_the_images_of_a_killed_command_resume(site, cli, service, add_recipe, many):
    add_recipe(service)
    command = site.start("inspect", "part", many)
    wait_until(lambda: read(service, count_open) > 16)
    command.kill()
    left = read(service, count_open)
    outcome = cli("jobs", "resume", "--json")
    assert (outcome.code, len(outcome.json["jobs"])) == (0, left)
    assert left > 0
    assert {result.verdict for result in results(service)} == {"pass"}


def test_a_closed_pipe_is_no_reject(site, service, add_recipe, many):
    add_recipe(service)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    arguments = [*SPARSIGHT, "inspect", "part", many, "--json"]
    with subprocess.Popen(arguments, env=site.environment, **pipes) as command:
        command.stdout.readline()
        command.stdout.close()
        assert b"Traceback" not in command.stderr.read()
    assert command.returncode == 141
    assert read(service, count_open) == 0
