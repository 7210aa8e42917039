import os
import time
from pathlib import Path

import pytest
import sqlalchemy as sa
from sparsight.models.detection.records import Verdict
from sparsight.models.store.errors import ConflictError, NotFoundError
from sparsight.models.store.files import references, trash
from sparsight.models.store.inspections.recording import NewInspection
from sparsight.models.store.jobs.records import NewJob
from sparsight.models.store.retention import RetentionRule, set_rule
from sparsight.models.store.tables.base import Id, Text
from sparsight.workers.examination import inspecting_version
from sparsight.workers.ingest.accepting import submit_inspections, wait_for_results
from sparsight.workers.jobs import KINDS
from sparsight.workers.maintenance import retention
from sparsight.workers.maintenance.retention import apply_retention, retention_lease, sweep_if_due
from sparsight.workers.queue.control import retry_job
from sparsight.workers.queue.job_queue import JobTransaction
from sparsight.workers.service import Service

from harness.inspecting import all_results, inspect


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr(trash, "MOVED_GRACE_S", 0.0)


@pytest.fixture
def line(each_service, add_recipe, dataset):
    """A service that has passed and rejected some images, all stored two hours ago."""
    add_recipe(each_service)
    results = inspect(each_service, sorted(dataset.glob("test/*/*.png")), overlays=True)
    assert {result.verdict for result in results} == {Verdict.PASS, Verdict.REJECT}
    age_files(each_service)
    return each_service


def age_files(service):
    for path in Path(service.storage.root).rglob("*"):
        os.utime(path, (time.time() - 7200,) * 2)


def rule(service, verdict, images=None, results=None):
    with service.database.write() as connection:
        set_rule(connection, RetentionRule(Verdict(verdict), images, results))


def passed(service):
    return [result for result in all_results(service) if result.verdict == Verdict.PASS]


def stored(service, key):
    try:
        return bool(service.storage.get(key))
    except NotFoundError:
        return False


def test_only_what_a_rule_has_expired_is_removed(line):
    before = all_results(line)
    apply_retention(line)
    rule(line, "pass", images=1)
    apply_retention(line)
    assert all_results(line) == before

    rule(line, "pass", images=0)
    removals = apply_retention(line)
    assert removals.images == len(passed(line))
    assert removals.files_deleted == 2 * removals.images
    for old, new in zip(before, all_results(line), strict=True):
        kept = old.verdict == Verdict.REJECT
        assert stored(line, old.image_key) == stored(line, old.overlay_key) == kept
        assert (new.image_key is not None) == kept
        assert new.to_json() == old.to_json()

    rule(line, "pass", images=0, results=0)
    assert apply_retention(line).results == removals.images
    assert all_results(line) == [each for each in before if each.verdict == Verdict.REJECT]


def test_what_a_recipe_a_job_or_a_later_table_uses_stays(line, dataset, monkeypatch):
    for_job, labelled, reviewed, unused, *_ = all_results(line)
    (trained_on,) = inspect(line, [next((dataset / "train/good").iterdir())])
    with line.database.write() as connection:  # never published, so it stays pending
        JobTransaction(connection, KINDS, "elsewhere").add(
            [NewJob("train", {}, files=[for_job.image_key])]
        )
    notes = sa.Table(
        "notes", sa.MetaData(), sa.Column("photo_key", Text), sa.Column("inspection_id", Id)
    )
    known = references.every_table()
    monkeypatch.setattr(references, "every_table", lambda: [*known, notes])
    with line.database.write() as connection:
        notes.create(connection)
        row = {"photo_key": labelled.image_key, "inspection_id": reviewed.id}
        connection.execute(notes.insert(), row)
    age_files(line)
    for verdict in Verdict:
        rule(line, verdict, images=0, results=0)

    assert apply_retention(line).kept == 1
    assert all_results(line) == [reviewed]
    assert all(stored(line, each.image_key) for each in (for_job, labelled, reviewed, trained_on))
    assert not stored(line, unused.image_key)


@pytest.mark.parametrize("moment", ["move_to_trash", "destroy"])
def test_an_identical_image_that_arrives_meanwhile_is_not_lost(line, monkeypatch, moment):
    key = passed(line)[0].image_key
    data, step = line.storage.get(key), getattr(trash, moment)

    def arrive_first(storage, leaving):
        if leaving == key:
            assert storage.put(data) == key
        step(storage, leaving)

    monkeypatch.setattr(trash, moment, arrive_first)
    rule(line, "pass", images=0)
    apply_retention(line)
    rule(line, "pass")
    ids = submit_inspections(
        line, inspecting_version(line, "part"), [NewInspection(name="twin", key=key)]
    )
    assert wait_for_results(line, ids)[0].verdict == Verdict.PASS
    age_files(line)
    sweep_if_due(line)
    assert Path(line.storage.address(key)).read_bytes() == data
    assert not any(trash.stored_keys(line.storage, trash=True))


def test_a_crash_after_moving_files_loses_none(line, monkeypatch):
    before = passed(line)
    rule(line, "pass", images=0)
    with monkeypatch.context() as patch:
        patch.setattr(retention.retention, "forget_files", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            apply_retention(line)
    rule(line, "pass")
    assert all(stored(line, each.image_key) for each in before)
    assert apply_retention(line).files_deleted == 0
    assert all(Path(line.storage.address(each.image_key)).exists() for each in before)


def age_notes(service):
    for path in service.settings.home.glob("unaccepted/*/*"):
        os.utime(path, (time.time() - 7200,) * 2)
    age_files(service)


def test_an_image_that_was_never_accepted_goes_once_its_process_has(line, each_site):
    accepted = passed(line)[0].image_key
    with Service(each_site.settings, KINDS) as ended:
        lost, slow = ended.take_in(b"lost"), ended.take_in(b"sent again, slowly")
        ended.take_in(line.storage.get(accepted))
    line.take_in(b"sent again, slowly")
    foreign = line.storage.put(b"named by another database")
    part = Path(line.storage.address(lost)).with_name(".half.part")
    part.touch()
    age_notes(line)
    apply_retention(line)
    assert stored(line, lost)  # nothing goes without a rule

    rule(line, "pass", images=1)
    assert apply_retention(line).files_deleted == 1
    assert not stored(line, lost)
    assert not part.exists()
    assert all(stored(line, key) for key in (accepted, slow, foreign))
    assert line.unaccepted.awaited() & {accepted, slow} == {slow}
    assert not list(line.unaccepted.abandoned(for_s=0))


def test_the_trash_keeps_what_a_live_process_has_yet_to_accept(line):
    key = line.take_in(b"the first file of an upload that takes hours")
    trash.move_to_trash(line.storage, key)
    age_notes(line)
    apply_retention(line)
    assert Path(line.storage.address(key)).exists()


def test_notes_mean_nothing_to_another_database(site, tmp_path):
    with Service(site.settings, KINDS) as ended:
        key = ended.take_in(b"accepted later, by another host")
    other = site.settings.model_copy(update={"database_url": f"sqlite:///{tmp_path}/other.db"})
    with Service(other, KINDS) as wrong:
        rule(wrong, "pass", images=0)
        age_notes(wrong)
        apply_retention(wrong)
        assert stored(wrong, key)


def test_rounds_page_through_and_wait_for_their_turn(line, each_site, monkeypatch):
    monkeypatch.setattr(retention, "_BATCH", 2)
    before = all_results(line)
    rule(line, "reject", images=0)
    with retention_lease(each_site.service()):
        sweep_if_due(line)
    assert all_results(line) == before
    sweep_if_due(line)
    sweep_if_due(line)
    assert [stored(line, each.image_key) for each in before] == [
        each.verdict == Verdict.PASS for each in before
    ]


def test_the_command_sets_previews_and_applies_rules(service, add_recipe, dataset, cli):
    add_recipe(service)
    inspect(service, dataset.glob("test/good/*.png"))
    count = len(passed(service))
    assert cli("retention").out.count("forever") == 7
    preview = cli("retention", "set", "pass", "--images", 0, "--dry-run", "--json")
    assert preview.json["images"] == count > 0
    assert cli("retention", "apply", "--json").json["images"] == 0
    cli("retention", "set", "pass", "--images", 0)
    shown = cli("retention", "set", "pass", "--results", 365, "--json").json["rules"]
    assert {"verdict": "pass", "images_days": 0, "results_days": 365} in shown
    assert f"Removed {count} images and 0 results" in cli("retention", "apply").out
    for wrong in (["--images", "-1"], ["--images", "nan"], ["--images", "soon"], ["--results", 1]):
        refused = cli("retention", "set", "reject", *wrong)
        assert (refused.code, refused.err.count("\n")) == (2, 1)


def test_an_error_whose_image_has_gone_keeps_its_cause(each_service, add_recipe, tmp_path):
    add_recipe(each_service)
    (tmp_path / "a.png").write_text("no picture")
    (error,) = inspect(each_service, [tmp_path / "a.png"])
    retry_job(each_service, error.id)
    assert wait_for_results(each_service, [error.id])[0].error == error.error
    rule(each_service, "error", images=0)
    apply_retention(each_service)
    with pytest.raises(ConflictError, match="no stored image"):
        retry_job(each_service, error.id)
    assert all_results(each_service)[0].error == error.error
