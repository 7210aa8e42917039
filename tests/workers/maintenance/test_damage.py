"""A damaged stored file never judges a part or leaves the building, and sound bytes repair it."""

from pathlib import Path

import pytest
from sparsight.models.detection.records import Verdict
from sparsight.models.store.files import checksums
from sparsight.workers.maintenance.backup import back_up

from harness.inspecting import inspect


def damage(path, share=0.5):
    with Path(path).open("r+b") as file:
        file.seek(position := int(share * file.seek(0, 2)))
        (byte,) = file.read(1)
        file.seek(position)
        file.write(bytes([byte ^ 1]))


@pytest.fixture
def paths(dataset):
    return sorted(dataset.glob("test/good/*.png"))[:2]


@pytest.fixture
def model(service, add_recipe):
    return service.storage.address(add_recipe(service).contents.detector_key)


@pytest.mark.parametrize("share", [0.001, 0.5, 0.9999])
def test_a_model_that_is_damaged_in_use_gives_errors_until_it_is_imported(
    service, model, paths, cli, tmp_path, share
):
    before = inspect(service, paths)
    assert cli("export", "part", tmp_path / "sound").code == 0
    damage(model, share)
    for result in inspect(service, paths):
        assert result.verdict == Verdict.ERROR
        assert "is damaged" in result.error
    assert cli("inspect", "part", *paths).code == 3
    assert "is damaged" in cli("recipes", "activate", "part", 1).err
    assert cli("export", "part", tmp_path / "damaged").code == 3
    assert not (tmp_path / "damaged").exists()

    assert cli("import", tmp_path / "sound").code == 0
    assert [each.score for each in inspect(service, paths)] == [each.score for each in before]


def test_a_model_is_read_once_whether_it_is_sound_or_not(site, service, model, paths, monkeypatch):
    read, is_sound = [], checksums.is_sound
    monkeypatch.setattr(checksums, "is_sound", lambda path: read.append(path) or is_sound(path))
    for times in (1, 2):
        inspect(service, paths)
        inspect(site.service(), paths)
        assert read == [Path(model)] * times
        damage(model)


def test_training_again_repairs_the_images_and_the_model(service, cli, dataset, paths):
    train = ("train", "part", dataset / "train/good", "--method", "sparse")
    assert cli(*train).code == 0
    files = list(Path(service.storage.root).glob("*/*/*"))
    for path in files:
        damage(path)
    assert cli(*train).code == 0
    assert all(map(checksums.is_sound, files))
    assert Verdict.ERROR not in {each.verdict for each in inspect(service, paths)}


def test_a_backup_and_the_storage_repair_each_other(service, model, tmp_path):
    folder, key = tmp_path / "backup", Path(model).relative_to(service.storage.root).as_posix()
    back_up(service, folder)
    copy = folder / "files" / key
    for damaged in (copy, Path(model), min(folder.glob("files/images/*/*"))):
        damage(damaged)
        assert back_up(service, folder).unusable == []
        assert checksums.is_sound(damaged)
    damage(copy)
    damage(model)
    assert back_up(service, folder).unusable == [key]
