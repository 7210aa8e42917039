import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx


def test_first_sign_in_logs_and_a_graceful_stop(fleet, add_recipe, dataset):
    add_recipe(fleet.service())
    server = fleet.start("serve", "--port", 0)
    link = r"(http://127\.0\.0\.1:\d+)/sign-in#(\S+)\n"
    url, secret = server.until(lambda: re.search(link, server.output), "the sign-in").groups()
    image = min((dataset / "test/good").iterdir()).read_bytes()
    options = {"headers": {"Authorization": f"Bearer {secret}"}, "timeout": 90, "trust_env": False}
    with httpx.Client(base_url=f"{url}/api/v1", **options) as client, ThreadPoolExecutor() as pool:
        # The fleet has no worker, so this request is still waiting when the signal comes.
        waiting = pool.submit(client.post, "/recipes/part/inspections?wait=80", content=image)
        listed = server.until(lambda: client.get("/inspections").json()["inspections"], "its row")
        client.get("/recipes", params={"token": secret})
        assert server.stop() == 0
        assert (waiting.result().status_code, waiting.result().json()["id"]) == (
            202,
            listed[0]["id"],
        )
    lines = [line for line in server.output.splitlines() if line.startswith("{")]
    assert secret not in "".join(lines)
    (submitted,) = (entry for entry in map(json.loads, lines) if entry.get("method") == "POST")
    assert (submitted["status"], submitted["ids"]) == (202, [listed[0]["id"]])
    assert submitted["token_name"].startswith("first-sign-in")


def test_a_port_in_use_is_one_line(cli, monkeypatch):
    monkeypatch.setattr("sparsight.api.server.configure_logs", lambda level: None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = cli("serve", "--port", taken.getsockname()[1])
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert "already in use" in outcome.err


def test_a_worker_says_that_it_needs_linux(cli, monkeypatch):
    from sparsight.api.cli import worker

    monkeypatch.setattr(worker, "sys", SimpleNamespace(platform="win32"))
    refused = cli("worker")
    assert (refused.code, "needs Linux" in refused.err) == (2, True)
