"""`train`, and what follows from it: `recipes` and `evaluate`."""

import shutil
from dataclasses import fields

import cv2
import numpy as np
import pytest
from sparsight.models import Options, read_image
from sparsight.models.detection.network import Network
from sparsight.models.evaluation.measures import measure, summarise
from sparsight.models.imaging.datasets.folders import read_dataset, truth_mask

SPARSE = ("--method", "sparse")


@pytest.fixture
def goods(dataset, tmp_path):
    return shutil.copytree(dataset / "train/good", tmp_path / "goods")


def paint(source, target, rows, columns):
    image = read_image(source)
    image[rows, columns] = 255
    cv2.imwrite(str(target), image)
    return target


def test_every_option_is_offered_and_described(cli):
    from sparsight.api.cli.train import train

    for field in fields(Options):
        assert train.__annotations__[field.name].__metadata__[0].help, field.name
    assert "max_atoms must be" in cli("train", "part", ".", "--max-atoms", 0).err


def test_the_report_lists_outliers_and_says_how_sure_the_limit_is(cli, goods):
    paint(goods / "003.png", goods / "003.png", slice(30, 60), slice(40, 80))
    outcome = cli("train", "part", goods, *SPARSE, "--pixel-size-mm", 0.1)
    assert outcome.code == 0, outcome.err
    for text in ("version 1 (active)", "90% sure", "grey levels", " mm)", "left out", "003.png"):
        assert text in outcome.out
    kept = cli("train", "part", goods, *SPARSE, "--keep", "--no-activate", "--json").json
    assert (kept["version"], kept["active"], kept["options"]["keep"]) == (2, False, True)


def test_defects_count_only_in_the_region_of_interest(cli, dataset, goods, tmp_path):
    mask = np.zeros((96, 128), np.uint8)
    mask[:, :64] = 1
    cv2.imwrite(str(goods / "roi.png"), mask)
    trained = cli("train", "part", goods, *SPARSE, "--roi", goods / "roi.png", "--json").json
    assert (trained["has_roi"], trained["report"]["images"]) == (True, 12)
    good, rows = dataset / "test/good/000.png", slice(44, 52)
    inside = paint(good, tmp_path / "inside.png", rows, slice(30, 38))
    outside = paint(good, tmp_path / "outside.png", rows, slice(90, 98))
    records = cli("inspect", "part", inside, outside, "--json").records
    assert [record["verdict"] for record in records] == ["reject", "pass"]


def test_bad_training_input_gets_one_line_and_no_recipe(cli, dataset, goods, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.png").write_bytes((goods / "000.png").read_bytes()[:300])
    cv2.imwrite(str(tmp_path / "large.png"), np.zeros((300, 400), np.uint8))
    cases = {
        "holds no images": [tmp_path / "empty"],
        "no such file or folder": [tmp_path / "absent"],
        "does not say good parts": [dataset / "test"],
        "unpack it": [shutil.make_archive(tmp_path / "goods", "zip", goods)],
        "cut.png": [goods, tmp_path / "cut.png"],
        "large.png": [goods, tmp_path / "large.png"],
        "400×300": [goods, "--roi", tmp_path / "large.png"],
        "needs pixel_size_mm": [goods, "--min-defect-mm", 1],
    }
    for message, arguments in cases.items():
        outcome = cli("train", "part", *arguments, *SPARSE)
        assert outcome.code in (2, 3)
        assert (outcome.out, outcome.err.count("error: ")) == ("", 1)
        assert message in outcome.err
        assert "internal error" not in outcome.err
    assert cli("recipes", "--json").json == {"recipes": []}


def test_weights_are_fetched_once_and_then_stay_with_the_recipe(
    cli, goods, weights_file, monkeypatch
):
    deep = ("train", "part", goods, "--method", "deep", "--json")
    assert cli("train", "part", goods, *SPARSE, "--weights", weights_file.parent).code == 2
    first = cli(*deep, "--weights", weights_file.parent)
    assert first.code == 0, first.err
    monkeypatch.setattr(Network, "fetch", None)
    assert first.json["report"]["weights"] == weights_file.parent.name
    assert cli("train", "part", goods, *SPARSE).code == 0
    assert cli(*deep).json["report"] == first.json["report"]


def test_versions_are_compared_activated_and_rolled_back(cli, service, add_recipe, dataset, goods):
    add_recipe(service)
    cli("train", "part", goods, *SPARSE, "--false-reject-rate", 0.05)
    compared = cli("recipes", "compare", "part", 1, 2, "--dataset", dataset, "--json").json
    assert compared["differences"]["false_reject_rate"] == [0.01, 0.05]
    assert "grid" not in compared["differences"]
    assert [each["version"] for each in compared["evaluations"]] == [1, 2]
    assert "0.05" in cli("recipes", "compare", "part", 1, 2).out
    assert "now uses version 1" in cli("recipes", "rollback", "part").out
    assert cli("inspect", "part", goods / "000.png", "--json").json["version"] == 1
    assert cli("recipes", "rollback", "part").code == 2
    assert cli("recipes", "activate", "part", 3).code == 2
    assert cli("recipes", "activate", "part", 2, "--json").json["active"]
    versions = cli("recipes", "--json", "list", "part").json["versions"]
    assert [(each["parent"], each["active"]) for each in versions] == [(None, False), (1, True)]
    assert "rolled back" in cli("recipes", "show", "part", 1).out
    assert "128×96" in cli("recipes").out
    assert [job["kind"] for job in cli("jobs", "--json").json["jobs"]][-1] == "train"


def test_evaluate_gives_the_figures_of_python(cli, each_site, add_recipe, dataset, detector):
    add_recipe(each_site.service())
    expected = summarise(
        measure(
            detector.explain(read_image(sample.image)),
            sample.defect_type,
            truth_mask(sample.label, (96, 128)),
        )
        for sample in read_dataset(dataset).samples
    )
    result = cli("evaluate", "part", dataset, "--json", on=each_site).json
    for key in ("images", "image_auroc", "pixel_auroc", "au_pro", "weighted_accuracy"):
        assert result[key] == getattr(expected, key)
    assert result["escapes"] == vars(expected.escapes)
    assert (result["notes"], result["errors"], len(result["results"])) == ([], [], 10)
    assert read_image(result["sheet"]).ndim == 3
    assert result["found_at_label"] == vars(expected.found_at_label)
    found = [each["found_at_label"] for each in result["results"]]
    assert (found.count(None), found.count(True)) == (4, expected.found_at_label.count)


def test_a_limit_from_evaluate_does_what_it_promised(cli, service, add_recipe, dataset):
    add_recipe(service)
    assert cli("recipes", "limit", "part", 9, "--json").json["limit_scale"] == 9
    lowest = cli("evaluate", "part", dataset, "--json").json["limits"][0]
    assert not lowest["current"]
    assert "now uses version 3" in cli("recipes", "limit", "part", lowest["limit_scale"]).out
    after = cli("evaluate", "part", dataset, "--json").json
    for key in ("escapes", "false_rejects"):
        assert after[key]["count"] == lowest[key]
    assert cli("recipes", "limit", "part", 0).code == 2


def test_evaluate_without_masks_owns_up_to_what_it_could_not_use(
    cli, service, add_recipe, dataset, tmp_path
):
    add_recipe(service)
    folder = shutil.copytree(dataset / "test", tmp_path / "labelled")
    shutil.copy(dataset / "train/good/000.png", folder / "good/seen.png")
    (folder / "melt/broken.png").write_text("no picture")
    outcome = cli("evaluate", "part", folder, "--sheet", tmp_path / "new/misses.png")
    assert outcome.code == 3
    assert "5 good and 6 defective" in outcome.out
    assert "Image AUROC" in outcome.out
    assert "Pixel AUROC" not in outcome.out
    assert "broken.png: not a PNG" in outcome.err
    assert "trained on 1 of these images" in outcome.err
    assert (tmp_path / "new/misses.png").exists()
