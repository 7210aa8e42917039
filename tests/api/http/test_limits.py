"""The stated limits that need a server of their own, and races between requests."""

import socket
import threading
import zipfile
from contextlib import ExitStack, contextmanager

import pytest
from sparsight.api.http import uploads
from sparsight.models.store.errors import ConflictError
from sparsight.models.store.inspections.recording import NewInspection, Origin
from sparsight.workers.ingest.gate import Gate, Limits
from sparsight.workers.pictures import inspections as pictures

from harness.inspecting import all_results
from harness.processes import wait_until

SUBMIT = "/recipes/part/inspections"


@contextmanager
def stalled_upload(api):
    host, port = api.url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port)), timeout=60) as connection:
        head = f"POST /api/v1{SUBMIT} HTTP/1.1\r\nHost: {host}\r\nContent-Length: 9\r\n"
        token = api.line.headers["Authorization"]
        connection.sendall(f"{head}Authorization: {token}\r\n\r\nhalf".encode())
        yield connection


def test_uploads_at_once_and_stalled_ones_are_limited(service, served, add_recipe, monkeypatch):
    add_recipe(service)
    with served(service, max_uploads=1) as api:

        def status():
            # An empty body is refused either way, for one cause or the other.
            return api.line.post(SUBMIT).status_code

        with stalled_upload(api):
            wait_until(lambda: status() == 503)
        wait_until(lambda: status() == 422)
        monkeypatch.setattr(uploads, "_STALL_S", 0.05)
        with stalled_upload(api) as connection:
            assert connection.recv(12) == b"HTTP/1.1 408"
        assert api.count() == 0


@pytest.mark.parametrize("view", ["thumbnail", "regions/0/crop"])
def test_a_queue_for_pictures_holds_up_nothing_else(api, bad, monkeypatch, view):
    path = f"/api/v1/inspections/{api.inspect(bad)['id']}/{view}"
    waiting, release, cached = [], threading.Event(), pictures.Pictures._cached

    def slowly(*arguments):
        waiting.append(True)
        release.wait(60)
        return cached(*arguments)

    monkeypatch.setattr(pictures.Pictures, "_cached", slowly)
    host, port = api.url.removeprefix("http://").split(":")
    head = f"Host: {host}\r\nAuthorization: {api.line.headers['Authorization']}"
    with ExitStack() as stack:
        stack.callback(release.set)
        viewers = [stack.enter_context(socket.create_connection((host, port))) for _ in range(50)]
        for viewer in viewers:
            viewer.sendall(f"GET {path} HTTP/1.1\r\n{head}\r\n\r\n".encode())
        wait_until(lambda: len(waiting) >= 40)
        assert api.admin.get("/recipes", timeout=20).status_code == 200
        release.set()
        assert {viewer.recv(12) for viewer in viewers} == {b"HTTP/1.1 200"}


def test_too_many_files_are_refused_however_they_come(service, served, zipped, monkeypatch):
    names = [f"{number}.png" for number in range(4)]
    crowd = zipped({f"{number}/": b"" for number in range(100)})
    halves = [("files", ("a.zip", zipped(dict.fromkeys(names[i::2], b"x")))) for i in range(2)]
    with served(service, max_dataset_files=3) as api:

        def refused(path="trainings", **request):
            response = api.admin.post(f"/recipes/new/{path}", **request)
            return response.status_code == 413 and "at most 3 files" in response.text

        assert refused(files=[("files", (name, b"x")) for name in names])
        assert refused(content=zipped(dict.fromkeys(names, b"x")))
        assert refused(files=halves)
        monkeypatch.setattr(zipfile, "ZipInfo", lambda _: 1 / 0)
        assert refused(content=crowd)
        assert refused("import", content=crowd)


@pytest.mark.parametrize("late", [["A"], ["B"], ["A", "A"]])
def test_a_key_that_is_taken_during_a_request_is_judged_as_a_resend(
    service, add_recipe, good, late
):
    version, gate, first = add_recipe(service), Gate(service, Limits()), []

    def overtaken():
        if not first:
            offer = NewInspection(name="a", read=lambda: good, origin=Origin(part_id="A"))
            first.extend(gate.accept(version, [offer], "k"))
        return good

    offers = [NewInspection(name="a", read=overtaken, origin=Origin(part_id=part)) for part in late]
    if late == ["A"]:
        assert gate.accept(version, offers, "k") == first
    else:
        with pytest.raises(ConflictError):
            gate.accept(version, offers, "k")
    assert len(all_results(service)) == 1
