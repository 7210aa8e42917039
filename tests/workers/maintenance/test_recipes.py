"""Renaming and deleting recipes, and the retention of models."""

import os
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from sparsight.models.store import recipe_removal
from sparsight.models.store.errors import ConflictError
from sparsight.models.store.files import trash
from sparsight.models.store.jobs import transitions
from sparsight.models.store.jobs.records import NewJob
from sparsight.models.store.recipes import add_version, list_versions
from sparsight.models.store.tables.base import utc_now
from sparsight.workers.maintenance.recipes import delete_recipe
from sparsight.workers.maintenance.retention import sweep_if_due
from sparsight.workers.pictures.inspections import PictureKind, Pictures

from harness.inspecting import all_results, inspect


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr(trash, "MOVED_GRACE_S", 0.0)
    monkeypatch.setattr(trash, "STORED_GRACE_S", 0.0)


@pytest.fixture
def paths(dataset):
    return sorted(dataset.glob("test/*/000.png"))[:2]


def stored(service, category):
    return {path.name for path in Path(service.storage.root).glob(f"**/{category}/*/*")}


def open_job(service, **fields):
    """One that no worker takes."""
    job, how = NewJob("train", {}, **fields), {"queues": {"train": "2-lead"}, "owner": "nobody"}
    return service.database.commit(transitions.add_jobs, [job], **how)[0].id


def test_versions_and_results_follow_a_new_name(each_service, add_recipe, paths, cli):
    version = add_recipe(each_service)
    add_recipe(each_service, "other")
    inspect(each_service, paths)
    assert "already" in cli("recipes", "rename", "part", "other").err
    job = open_job(each_service, recipe="part")
    assert f"job {job} is still" in cli("recipes", "rename", "part", "cap").err
    each_service.database.commit(transitions.stop, [job])

    assert cli("recipes", "rename", "part", "cap").code == 0
    inspect(each_service, paths, recipe="cap")
    assert [each.recipe for each in all_results(each_service)] == ["cap"] * 4
    assert each_service.loader.version(version.id).recipe == "cap"
    assert cli("inspect", "part", *paths).code == 2


def test_deleting_frees_the_files_and_the_name_but_keeps_the_results(
    each_service, add_recipe, paths, cli
):
    add_recipe(each_service)
    add_recipe(each_service, "twin")
    each_service.unaccepted.strike(each_service.unaccepted.awaited())  # as a training's job would
    before = inspect(each_service, paths)
    assert cli("recipes", "delete", "part").code == 2
    job = open_job(each_service, recipe="part")
    assert f"job {job} is still" in cli("recipes", "delete", "part", "--yes").err
    each_service.database.commit(transitions.stop, [job])

    assert (
        cli("recipes", "delete", "part", "--yes", "--json").json["results_under"]
        == "part (deleted)"
    )
    assert cli("retention", "apply").code == 0
    assert all_results(each_service) == [replace(r, recipe="part (deleted)") for r in before]
    assert inspect(each_service, paths, recipe="twin")[0].score == before[0].score
    assert cli("recipes", "delete", "twin", "--yes").code == 0
    sweep_if_due(each_service)
    assert not stored(each_service, "models")
    assert stored(each_service, "images") == {each.image_key[-64:] for each in before}
    assert cli("recipes", "--json").json == {"recipes": []}
    assert "was removed" in cli("recipes", "activate", "part (deleted)", 1).err
    with pytest.raises(ConflictError, match="deleted recipe"):
        add_recipe(each_service, "part (deleted)")
    assert add_recipe(each_service).number == 1
    assert delete_recipe(each_service, "part").name == "part (deleted 2)"


def test_only_models_long_out_of_use_are_removed(
    each_service, add_recipe, paths, cli, monkeypatch, tmp_path
):
    service, first = each_service, add_recipe(each_service)
    results = inspect(service, paths)
    # Version 2 shares its file with version 4, to which a rollback would return.
    for data in (b"shared", b"old", b"shared", b"active"):
        contents = replace(first.contents, detector_key=service.storage.put(data, "models"))
        service.database.commit(add_version, "part", contents, note="", parent=first, activate=True)
    job = open_job(service, recipe="part", files=[first.contents.detector_key])

    def removed():
        assert cli("retention", "apply").code == 0
        return [v.number for v in service.database.query(list_versions, "part") if v.removed_at]

    assert cli("retention", "models", 30).code == 0
    assert removed() == []
    monkeypatch.setattr(recipe_removal, "utc_now", lambda: utc_now() + timedelta(days=31))
    assert removed() == []  # the open job may read any of them
    service.database.commit(transitions.stop, [job])
    assert cli("retention", "models", "forever").code == 0
    assert cli("retention", "models", 30, "--dry-run", "--json").json["models"] == 2
    assert removed() == []
    assert cli("retention", "models", 30).code == 0
    assert removed() == [1, 3]
    assert len(stored(service, "models")) == 2

    assert all_results(service) == results
    assert Pictures(service).of(results[0], PictureKind.OVERLAY).media_type == "image/png"
    for refused in (
        ("recipes", "activate", "part", 1),
        ("inspect", "part", paths[0], "--version", 1),
        ("export", "part", tmp_path / "file", "--version", 1),
    ):
        assert "was removed on" in cli(*refused).err


def test_a_host_drops_its_copy_of_a_remote_model_that_is_gone(site, add_recipe, paths):
    site.values["storage_url"] = f"memory://{os.urandom(8).hex()}"
    service = site.service()
    copy = service.storage.local_path(add_recipe(service).contents.detector_key)
    sweep_if_due(service)
    assert copy.exists()
    delete_recipe(service, "part")
    sweep_if_due(service)
    assert not copy.exists()
