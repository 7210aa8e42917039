"""Storage on a real S3 server."""

from pathlib import Path

import pytest
from sparsight.models.detection.records import Verdict
from sparsight.models.store.errors import NotFoundError
from sparsight.models.store.files import trash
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
