"""Storage on a real S3 server."""

import socket
from pathlib import Path

import pytest
from sparsight.models.detection.records import Verdict
from sparsight.models.settings import Settings
from sparsight.models.store.errors import NotFoundError, OutageError
from sparsight.models.store.files import remote, trash
from sparsight.models.store.files.storage import Storage
from sparsight.models.store.inspections.recording import NewInspection
from sparsight.models.store.retention import RetentionRule, set_rule
from sparsight.workers.ingest.accepting import submit_inspections, wait_for_results
from sparsight.workers.maintenance.backup import back_up, restore
from sparsight.workers.maintenance.retention import apply_retention

from harness.inspecting import inspect
from harness.neighbours import Seaweed
from harness.site import Site


@pytest.fixture(scope="module")
def seaweed(program):
    program("weed")
    pytest.importorskip("s3fs")
    with Seaweed() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.variables.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture
def service(site, seaweed):
    site.values["storage_url"] = seaweed.new_bucket()
    return site.service()


def test_a_host_fetches_a_recipe_once_and_a_backup_moves_it_to_a_disk(
    service, add_recipe, dataset, tmp_path
):
    version = add_recipe(service)
    paths = sorted(dataset.glob("test/*/*.png"))
    results = inspect(service, paths)
    assert {result.verdict for result in results} == {Verdict.PASS, Verdict.REJECT}
    (cached,) = (service.settings.home / "cache").iterdir()
    assert cached.read_bytes() == service.storage.get(version.contents.detector_key)
    assert not (service.settings.home / "files").exists()

    assert back_up(service, tmp_path / "backup").unusable == []
    with Site(tmp_path / "local") as local:
        restored = local.service()
        restore(restored, tmp_path / "backup")
        assert [each.score for each in inspect(restored, paths)] == [r.score for r in results]


def test_retention_spares_an_identical_image_on_its_way_in(
    service, add_recipe, dataset, monkeypatch
):
    version = add_recipe(service)
    twin, plain = inspect(service, sorted(dataset.glob("test/good/*.png"))[:2])
    data = Path(twin.image).read_bytes()
    assert service.storage.put(data) == twin.image_key  # stored, but its row comes later

    def rules(days):
        with service.database.write() as connection:
            for verdict in Verdict:
                set_rule(connection, RetentionRule(verdict, days))

    rules(0)
    assert apply_retention(service).files_waiting == 2
    rules(None)
    ids = submit_inspections(service, version, [NewInspection(name="twin", key=twin.image_key)])
    assert wait_for_results(service, ids)[0].score == twin.score

    monkeypatch.setattr(trash, "STORED_GRACE_S", 0.0)
    assert apply_retention(service).files_deleted == 1
    assert service.storage.remote.cat_file(service.storage.address(twin.image_key)) == data
    with pytest.raises(NotFoundError):
        service.storage.get(plain.image_key)


def test_a_missing_bucket_is_an_outage_and_a_missing_file_is_not(service, tmp_path):
    key = service.storage.put(b"image")
    elsewhere = Storage(Settings(home=tmp_path, storage_url="s3://no-such-bucket/line"))
    for read in (Storage.get, Storage.local_path):
        with pytest.raises(OutageError, match="bucket does not exist"):
            read(elsewhere, key)
        with pytest.raises(NotFoundError):
            read(service.storage, f"images/00/{'0' * 64}")


@pytest.mark.parametrize("size_bytes", [10, 30_000_000])
def test_a_silent_store_is_given_up_and_then_left_alone(tmp_path, monkeypatch, size_bytes):
    """The large upload fills the socket's buffers, so no answer is ever waited for."""
    pytest.importorskip("s3fs").S3FileSystem.clear_instance_cache()
    monkeypatch.setattr(remote, "_SILENCE_S", 0.2)
    monkeypatch.setattr(remote, "_UPLOAD_S", 0.5)
    monkeypatch.setattr(remote, "_SLOW_FAILURE_S", 0.1)
    monkeypatch.setattr(remote, "_SLOWEST_BYTES_PER_S", 1e8)
    monkeypatch.setattr(remote, "_REST_S", 3600)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "any")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "any")
        storage = Storage(Settings(home=tmp_path, storage_url="s3://bucket"))
        with pytest.raises(OutageError, match=r"(?i)timeout|in time"):
            storage.put(bytes(size_bytes))
        with pytest.raises(OutageError, match="a moment ago"):
            storage.put(b"next")
