"""Learning types, typing and synthesis, from the command line down to SQL."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from sparsight.models.defects import classifier
from sparsight.models.defects.crops import crops_of_labels
from sparsight.models.defects.features import FEATURE_NAMES
from sparsight.models.defects.pair import PairModel
from sparsight.models.defects.records import FALSE_ALARM
from sparsight.models.detection.records import Region
from sparsight.models.imaging.decoding import encode_image
from sparsight.models.imaging.simulator import DEFECT_TYPES, SimulatedPart, write_dataset
from sparsight.models.store.recipes import get_version
from sparsight.models.store.tables.inspections import regions
from sparsight.workers.ingest.files import store_file
from sparsight.workers.jobs.types.learning import submit_type_learning
from sparsight.workers.jobs.types.sources import TypeSource, store_region_crop
from sparsight.workers.queue.waiting import result_of, wait_for_job


@pytest.fixture(autouse=True)
def _small_forest(monkeypatch):
    monkeypatch.setattr(classifier, "TREES", 60)


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    """Simulated: train/TYPE with 12 crops each, and test/TYPE with 3."""
    folder, part = tmp_path_factory.mktemp("crops"), SimulatedPart((384, 384))
    for number in range(45):
        shot = part.render(number, DEFECT_TYPES[number % 3], strength=0.8)
        path = folder / ("train" if number < 36 else "test") / shot.defect / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_image(crops_of_labels(shot.image, {"": shot.mask})[0].image))
    return folder


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """Frames of the shared recipe's part, with masks."""
    folder = tmp_path_factory.mktemp("labelled")
    write_dataset(folder, shape=(96, 128), train=12, good=1, per_type=6, strength=1.0)
    return folder


def copy_types(crops, target, **names):
    for old, new in names.items():
        shutil.copytree(crops / "train" / old, target / new)
    return target


def active(service):
    with service.database.read() as connection:
        return get_version(connection, "part").contents


def test_types_alone_are_learned_tested_and_used(cli, crops, tmp_path):
    report = cli("learn-types", "steel", crops / "train", "--test", crops / "test", "--json").json
    assert (report["accuracy"], report["crops"], report["out_of_bag"]) == (1, 9, False)
    assert report["confusion"] == [[3, 0, 0, 0], [0, 3, 0, 0], [0, 0, 3, 0]]
    assert "Accuracy 100.0% on 9 test crops" in cli("types", "steel").out

    (tmp_path / "torn.png").write_bytes(b"\x89PNG")
    paths = [tmp_path / "gone.png", crops / "test", tmp_path / "torn.png"]
    outcome = cli("classify", "steel", *paths, "--json")
    gone, *typed, torn = outcome.records
    assert outcome.code == 3
    assert "cannot be read" in gone["error"]
    assert (torn["type"], torn["image"]) == (None, str(paths[2]))
    assert [each["type"] for each in typed] == [Path(each["image"]).parent.name for each in typed]
    assert typed[0]["confidence"] == typed[0]["probabilities"]["melt"]
    assert "types only" in cli("inspect", "steel", crops / "test").err


def test_samples_are_written_stored_and_learned_from(cli, each_site, crops, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("learn-types", "steel", crops / "train")
    command = ("synthesize", "steel", "scuff", "melt", "--out", "drawn", "--json", "--count")
    result = cli(*command, 11).json
    samples, (pair,) = result["samples"], result["pairs"]
    assert len(samples) == result["requested"] == 11
    assert sum(each["on_boundary"] for each in samples) == result["on_boundary"] >= 9
    assert all(each["synthetic"] and each["pair"] == ["scuff", "melt"] for each in samples)
    assert [pair["frames"][end]["type"] for end in (0, -1)] == ["scuff", "melt"]
    assert Path(pair["strip"]).is_file()
    read_back = cli("classify", "steel", *(each["file"] for each in samples), "--json").records
    assert [r["probabilities"] for r in read_back] == [s["probabilities"] for s in samples]

    with monkeypatch.context() as patch:
        patch.delattr(PairModel, "fit")  # the stored model must do
        samples += cli(*command, 1).json["samples"]
    assert len({Path(each["file"]).read_bytes() for each in samples}) == 12

    assert cli("label-sample", samples[0]["id"], "dent").code == 2
    assert cli("label-sample", samples[0]["id"], "melt", "--json").json["label"] == "melt"
    cli("label-sample", samples[1]["id"], "melt")
    cli("label-sample", samples[1]["id"], "--clear")
    test = shutil.copytree(crops / "test", tmp_path / "test")
    shutil.copy(samples[0]["file"], test / "melt" / "renamed.png")
    report = cli("learn-types", "steel", "--test", test, "--json").json
    assert (report["version"], report["labelled_samples"], report["crops"]) == (2, 1, 9)
    corrected = cli("classify", "steel", samples[0]["file"], "--json").json
    assert corrected["probabilities"]["melt"] > samples[0]["probabilities"]["melt"] + 0.1


def test_names_stay_text_and_a_thin_pair_is_reported(cli, crops, tmp_path):
    names = {"melt": "a\\..\\$x_{^$ [red]", "scuff": "<b>Kratzer é"}
    source = copy_types(crops, tmp_path / "in", **names, plus_metal="rare")
    for path in sorted((source / "rare").iterdir())[2:]:
        path.unlink()
    assert "'rare' has only 2 real crops" in cli("learn-types", "steel", source).err
    out = tmp_path / "out"
    options = ("--count", 1, "--evaluate", "--regression", "least-squares", "--json")
    outcome = cli("synthesize", "steel", "--out", out, *options)
    (sample,), result = outcome.json["samples"], outcome.json
    assert sample["pair"] == sorted(names.values())
    assert Path(sample["file"]).resolve().parent.parent == out
    assert sum("'rare' has 2" in (each["refusal"] or "") for each in result["pairs"]) == 2
    assert result["evaluation"]["samples"] == 24
    assert Path(result["plot"]).is_file()
    for arguments, message in [
        (("rare", names["melt"]), "'rare' has 2"),
        (("rare", "dent"), "no type 'dent'"),
        (("rare", "rare"), "two different types"),
        (("rare",), "name two types"),
        (("--count", 0), "from 1 to 1000"),
        (("--method", "gan"), "method must be"),
    ]:
        refused = cli("synthesize", "steel", *arguments, "--out", out)
        assert (refused.code, message in refused.err) == (2, True), refused.err
    assert "is not a folder" in cli("synthesize", "steel", "--out", f"{sample['file']}/in").err


def test_a_source_that_cannot_be_learned_makes_no_recipe(cli, crops, tmp_path):
    broken = copy_types(crops, tmp_path / "broken", melt="melt", scuff="scuff")
    (broken / "melt" / "torn.png").write_bytes(b"")
    for arguments, code, message in [
        ([copy_types(crops, tmp_path / "one", melt="melt")], 2, "found only 'melt'"),
        ([copy_types(crops, tmp_path / "odd", melt="Unknown", scuff="a")], 2, "can be named"),
        ([crops], 2, "splits, not types"),
        ([crops / "train/melt"], 2, "no types found"),
        ([tmp_path / "gone"], 2, "no such folder"),
        ([], 2, "no recipe 'steel'"),
        ([crops / "train", "--pass-false-alarms"], 2, "not among the types"),
        ([broken], 3, "torn.png: the file is empty"),
    ]:
        outcome = cli("learn-types", "steel", *arguments)
        assert (outcome.code, message in outcome.err) == (code, True), outcome.err
    assert "no recipe" in cli("types", "steel").err


def test_copies_do_not_flatter_the_accuracy(cli, crops, tmp_path):
    source = copy_types(crops, tmp_path / "in", melt="melt", scuff="scuff")
    shutil.copytree(source / "melt", source / "melt" / "backup")
    report = cli("learn-types", "steel", source, "--test", crops / "train", "--json").json
    assert report["training_crops"] == {"melt": 12, "scuff": 12}
    copies, unlearned, seen = report["warnings"]
    assert (copies[-2:], "'plus_metal'" in unlearned, seen[-2:]) == ("12", True, "24")
    assert report["out_of_bag"]

    test = shutil.copytree(crops / "test", tmp_path / "test")
    shutil.copy(source / "melt/0.png", test / "melt")
    shutil.copy(source / "melt/0.png", source / "scuff/misfiled.png")
    report = cli("learn-types", "steel", source, "--test", test, "--json").json
    assert (report["out_of_bag"], report["crops"]) == (False, 6)
    assert "misfiled.png is the same image as" in report["warnings"][1]


def test_regions_are_typed_and_the_types_follow_the_detector(cli, service, add_recipe, labelled):
    detector_key = add_recipe(service).contents.detector_key
    report = cli("learn-types", "part", labelled, "--json").json
    assert set(DEFECT_TYPES) <= set(report["types"])
    typed = active(service)
    assert typed.detector_key == detector_key

    def inspected_types():
        results = cli("inspect", "part", labelled / "test/melt", "--json").records
        return {each["regions"][0]["type"] for each in results if each["regions"]}

    assert inspected_types() == {"melt"}
    with service.database.read() as connection:
        row = connection.execute(sa.select(regions).where(regions.c.type == "melt")).first()
    assert len(row.features) == len(FEATURE_NAMES)
    assert row.probabilities["melt"] == row.confidence

    quick = ("--steps", 2, "--max-rounds", 1, "--min-sparsity", 2, "--max-sparsity", 3)
    tuned = cli("tune", "part", labelled, *quick, "--threshold-side", "falling", "--json").json
    assert cli("recipes", "activate", "part", tuned["version"]).code == 0
    assert "types were refitted" in tuned["notes"][-1]
    assert cli("types", "part", "--json").json["version"] == tuned["version"]
    assert inspected_types() == {"melt"}

    refitted = active(service).types_key
    assert cli("train", "part", labelled / "train/good", "--method", "paper").code == 0
    assert active(service).types_key not in (None, typed.types_key, refitted)
    assert inspected_types() == {"melt"}


def test_one_odd_picture_does_not_turn_frames_into_crops(
    cli, service, add_recipe, labelled, tmp_path
):
    add_recipe(service)
    frames = shutil.copytree(labelled / "test", tmp_path / "frames")
    (frames / "melt/screenshot.png").write_bytes(encode_image(np.zeros((50, 200), np.uint8)))
    outcome = cli("learn-types", "part", frames)
    assert (outcome.code, "screenshot.png: " in outcome.err) == (3, True), outcome.out


def test_types_survive_a_detector_that_cannot_refit_them(cli, service, labelled, tmp_path):
    assert cli("learn-types", "part", labelled, "--json").json["types"] == list(DEFECT_TYPES)
    before = active(service).types_key
    write_dataset(tmp_path / "small", shape=(64, 64), train=8, good=0, per_type=0)
    outcome = cli("train", "part", tmp_path / "small/train/good", "--method", "sparse")
    assert "kept as they were" in outcome.out + outcome.err
    assert active(service).types_key == before


def test_reviewed_false_alarms_pass_only_after_opting_in(cli, service, add_recipe, crops, labelled):
    add_recipe(service)
    cli("learn-types", "part", copy_types(crops, labelled.parent / "two", melt="a", scuff="b"))
    assert cli("types", "part", "--pass-false-alarms").code == 2
    folder = labelled / "test/plus_metal"
    rejected = [r for r in cli("inspect", "part", folder, "--json").records if r["regions"]]
    reviewed = tuple(
        store_region_crop(
            service, store_file(service, Path(r["image"])), Region(**box), FALSE_ALARM
        )
        for r in rejected
        for box in r["regions"]
    )
    job_id = submit_type_learning(service, "part", TypeSource(reviewed), add=True)
    assert result_of(wait_for_job(service, job_id))["types"] == ["a", "b", FALSE_ALARM]

    image = rejected[0]["image"]
    assert cli("inspect", "part", image).code == 1
    assert cli("types", "part", "--pass-false-alarms", "--json").json["pass_false_alarms"]
    passed = cli("inspect", "part", image, "--json").json
    assert (passed["verdict"], passed["regions"][0]["type"]) == ("pass", FALSE_ALARM)
    assert np.isclose(passed["score"], rejected[0]["score"])
    cli("types", "part", "--reject-false-alarms")
    assert cli("inspect", "part", image).code == 1


def test_a_learned_type_is_renamed_and_merged_for_good(cli, crops):
    cli("learn-types", "steel", crops / "train")
    renamed = cli("types", "steel", "--rename", "MELT", "blob", "--json").json
    assert (renamed["types"], renamed["active"]) == (["blob", "plus_metal", "scuff"], True)
    cli("types", "steel", "--merge", "plus_metal", "blob")
    again = cli("learn-types", "steel", crops / "train", "--test", crops / "test", "--json").json
    assert (again["training_crops"], again["crops"]) == ({"blob": 24, "scuff": 12}, 9)
    assert "would leave one learned type" in cli("types", "steel", "--merge", "scuff", "blob").err
    assert cli("learn-types", "steel", "--json").json["types"] == ["blob", "scuff"]
