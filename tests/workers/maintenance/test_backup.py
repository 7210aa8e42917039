import json
import shutil
import threading
from datetime import timedelta
from pathlib import Path
from zipfile import ZipFile

import pytest
import sqlalchemy as sa
from sparsight.models.detection.records import Verdict
from sparsight.models.errors import ArchiveError
from sparsight.models.store import database
from sparsight.models.store.files import trash
from sparsight.models.store.inspections import recording
from sparsight.models.store.migrations import runner
from sparsight.models.store.retention import RetentionRule, set_rule
from sparsight.models.store.tables import every_table
from sparsight.workers.ingest.accepting import queue_inspections, wait_for_results
from sparsight.workers.jobs import KINDS
from sparsight.workers.maintenance import backup
from sparsight.workers.maintenance.backup import back_up, restore
from sparsight.workers.maintenance.retention import apply_retention
from sparsight.workers.queue.control import resume_jobs
from sparsight.workers.queue.job_queue import JobTransaction

from harness.inspecting import all_results, inspect
from harness.site import Site


@pytest.fixture
def spare(tmp_path):
    with Site(tmp_path / "spare", concurrency=1) as site:
        yield site


@pytest.fixture
def paths(dataset):
    return sorted(dataset.glob("test/*/*.png"))


def contents(service):
    with service.database.read() as connection:
        return {
            table.name: connection.execute(sa.select(table).order_by(*table.primary_key)).all()
            for table in every_table()
            if table.name not in ("workers", "turns")
        }


@pytest.mark.parametrize("onto", ["sqlite", "postgresql"])
def test_everything_comes_back_on_either_database(
    each_site, spare, onto, add_recipe, paths, cli, tmp_path, request
):
    if onto == "postgresql":
        spare.values["database_url"] = request.getfixturevalue("postgres_server").new_database()
    service = each_site.service()
    add_recipe(service, "Gehäuse")
    results = inspect(service, [*paths, tmp_path / "gone\udcff.png"], recipe="Gehäuse")
    assert cli("backup", tmp_path / "backup", "--json").json["inspections"] == len(results)

    assert cli("restore", tmp_path / "backup", on=spare).code == 0
    restored = spare.service()
    assert contents(restored) == contents(service)
    assert restored.storage.get(results[0].image_key) == paths[0].read_bytes()
    (again,) = inspect(restored, paths[:1], recipe="Gehäuse")
    assert (again.id, again.score) == (results[-1].id + 1, results[0].score)
    assert add_recipe(restored, "Gehäuse").number == 2


def test_pending_work_resumes_and_no_id_is_used_twice(
    each_service, spare, add_recipe, paths, tmp_path, monkeypatch
):
    version = add_recipe(each_service)
    frame = recording.NewInspection(
        name="late", key=each_service.storage.put(paths[0].read_bytes())
    )
    with each_service.database.write() as connection:
        pending = queue_inspections(JobTransaction(connection, KINDS, "fleet"), version, [frame])
        for verdict in Verdict:
            set_rule(connection, RetentionRule(verdict, 0, 0))
    (removed,) = inspect(each_service, paths[:1])
    monkeypatch.setattr(trash, "MOVED_GRACE_S", 0.0)
    assert apply_retention(each_service).results == 1
    back_up(each_service, tmp_path / "backup")

    restored = spare.service()
    restore(restored, tmp_path / "backup")
    assert resume_jobs(restored) == pending
    assert wait_for_results(restored, pending)[0].score == removed.score
    assert inspect(restored, paths[:1])[0].id > removed.id


def test_a_backup_of_a_busy_service_is_consistent(each_service, spare, add_recipe, paths, tmp_path):
    add_recipe(each_service)
    line = threading.Thread(target=inspect, args=(each_service, paths * 4))
    line.start()
    snapshots = []
    while line.is_alive() or not snapshots:
        snapshots.append(back_up(each_service, tmp_path / "backup"))
    assert not any(each.unusable for each in snapshots)

    restored = spare.service()
    restore(restored, Path(snapshots[len(snapshots) // 2].snapshot))
    wait_for_results(restored, resume_jobs(restored))
    final = {result.id: (result.verdict, result.regions) for result in all_results(each_service)}
    assert all(final[each.id] == (each.verdict, each.regions) for each in all_results(restored))


def test_damage_is_reported_and_the_rest_is_kept(service, spare, add_recipe, paths, cli, tmp_path):
    add_recipe(service)
    rotten, lost, *_ = inspect(service, paths)
    Path(service.storage.address(rotten.image_key)).write_bytes(b"rot")
    made = cli("backup", tmp_path / "backup", "--json")
    assert (made.code, made.json["unusable"]) == (3, [rotten.image_key])
    (tmp_path / "backup/files" / lost.image_key).write_bytes(b"rot")
    back = cli("restore", tmp_path / "backup", "--json", on=spare)
    assert (back.code, back.json["unusable"]) == (3, [lost.image_key])
    assert len(all_results(spare.service())) == len(paths)


def test_a_restore_refuses_what_would_lose_data(service, spare, add_recipe, cli, tmp_path):
    add_recipe(service)
    snapshot = Path(cli("backup", tmp_path / "backup", "--json").json["snapshot"])
    assert "the database is in use" in cli("restore", snapshot).err
    assert "own files" in cli("backup", service.settings.home).err
    assert "no backup there" in cli("restore", tmp_path, on=spare).err
    snapshot.write_bytes(snapshot.read_bytes()[:-40])
    assert "is damaged" in cli("restore", snapshot, on=spare).err
    assert not any(contents(spare.service()).values())


LATER = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", "{head}"


def upgrade():
    with op.batch_alter_table("inspections") as table:
        table.add_column(sa.Column("shift", sa.Text))
        table.alter_column("image", nullable=True)
    op.execute("UPDATE inspections SET shift = 'early'")
"""


def test_a_later_release_restores_a_backup_and_migrates_its_rows(
    spare, each_site, add_recipe, paths, tmp_path, monkeypatch, request
):
    service = each_site.service()
    if "database_url" in each_site.values:
        spare.values["database_url"] = request.getfixturevalue("postgres_server").new_database()
    add_recipe(service)
    results = inspect(service, paths)
    assert any(result.regions for result in results)
    back_up(service, tmp_path / "old")
    later = shutil.copytree(runner._FOLDER, tmp_path / "migrations")
    (later / "versions/9000_shift.py").write_text(LATER.format(head=database.SCHEMA_REVISION))
    with monkeypatch.context() as patch:
        patch.setattr(runner, "_FOLDER", later)
        for module in (database, backup):
            patch.setattr(module, "SCHEMA_REVISION", "9000")
        restore(restored := spare.service(), tmp_path / "old")
        back_up(restored, tmp_path / "new")
    assert all_results(restored) == results
    with restored.database.read() as connection:
        assert set(connection.scalars(sa.text("SELECT shift FROM inspections"))) == {"early"}
    with Site(tmp_path / "earlier") as earlier, pytest.raises(ArchiveError, match="later release"):
        restore(earlier.service(), tmp_path / "new")


@pytest.mark.parametrize("numbered", [True, False])
def test_a_backup_made_under_a_future_clock_is_not_the_latest(
    service, spare, add_recipe, paths, cli, tmp_path, monkeypatch, numbered
):
    add_recipe(service)
    folder, future = tmp_path / "backup", backup.utc_now() + timedelta(days=4000)
    with monkeypatch.context() as patch:
        patch.setattr(backup, "utc_now", lambda: future)
        back_up(service, folder)
    inspect(service, paths[:2])
    latest = back_up(service, folder).snapshot
    if not numbered:  # as 0.2.0 wrote them
        for path in folder.glob("*.zip"):
            with ZipFile(path) as archive:
                members = {name: archive.read(name) for name in archive.namelist()}
            manifest = json.loads(members["manifest.json"])
            del manifest["number"]
            with ZipFile(path, "w") as archive:
                for name, data in (members | {"manifest.json": json.dumps(manifest)}).items():
                    archive.writestr(name, data)
        refused = cli("restore", folder, on=spare)
        assert (refused.code, "Name the snapshot" in refused.err) == (2, True)
    restored = cli("restore", folder if numbered else latest, "--json", on=spare).json
    assert (restored["snapshot"], restored["inspections"]) == (latest, 2)
