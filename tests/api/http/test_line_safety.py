"""What keeps a line from getting a verdict that it should not trust."""

import asyncio
import socket

from sparsight.api import server


def test_a_line_gets_the_active_version_only(api, add_recipe, good):
    def post(client, version, **headers):
        path = "/recipes/lid/inspections"
        return client.post(path, content=good, params={"version": version}, headers=headers)

    add_recipe(api.service, "lid")
    accepted = post(api.line, 1, **{"Idempotency-Key": "first"})
    add_recipe(api.service, "lid")
    for refused in (post(api.line, 1), post(api.line, 1, **{"Idempotency-Key": "second"})):
        assert (refused.status_code, "not the active one" in refused.text) == (403, True)
    assert post(api.line, 1, **{"Idempotency-Key": "first"}).json()["id"] == accepted.json()["id"]
    assert api.count(recipe="lid") == 1
    assert post(api.line, 2).status_code == post(api.admin, 1).status_code == 202


def test_a_frozen_camera_shows_in_the_metrics(api, good):
    verdicts = [api.inspect(good, line="F", part_id=part)["verdict"] for part in "12"]
    assert verdicts == ["pass", "error"]
    assert "sparsight_frozen_cameras 1.0" in api.line.get(f"{api.url}/metrics").text


def test_connections_send_without_delay():
    with (
        server._listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_the_loop_for_windows_serves(served, service, monkeypatch):
    loops = []

    class Loop(asyncio.SelectorEventLoop):
        def __init__(self):
            super().__init__()
            loops.append(self)

    monkeypatch.setattr(asyncio, "SelectorEventLoop", Loop)
    monkeypatch.setattr(server, "_LOOP", server.WINDOWS_LOOP)
    with served(service) as api:
        assert api.stranger.get(f"{api.url}/readyz").status_code == 200
    assert len(loops) == 1
