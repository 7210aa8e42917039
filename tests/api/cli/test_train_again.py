"""Training a recipe again, and what `train` says of its fitness."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from sparsight.models import read_image
from sparsight.models.store import recipes
from sparsight.workers.examination import takes_size

FROZEN = Path(__file__).parents[2] / "frozen"


@pytest.fixture
def few(dataset):
    return sorted(dataset.glob("train/good/*"))[:4]


def test_a_new_version_inherits_and_says_what_changed(cli, few, tmp_path):
    mask = np.zeros((96, 128), np.uint8)
    mask[:, :80] = 255
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    region = ("--roi", tmp_path / "mask.png", "--usual-pose", few[0])
    settings = ("--false-reject-rate", 0.005, "--min-defect-px", 3, "--pixel-size-mm", 0.1)
    first = cli("train", "part", *few[:2], "--method", "sparse", *region, *settings, "--json").json
    cli("recipes", "limit", "part", 0.8)
    again = cli("train", "part", *few, "--min-defect-px", 4)
    assert again.code == 0, again.err
    assert again.out.startswith("This recipe is weak")
    assert "Changed from version 2: smallest defect in pixels (3 → 4)." in again.out
    shown = cli("recipes", "show", "part", "--json").json
    assert shown["options"] == first["options"] | {"min_defect_px": 4}
    assert [shown[key] for key in ("version", "has_roi", "limit_scale")] == [3, True, 0.8]

    assert cli("recipes", "usual-image", "part", tmp_path / "usual.png").code == 0
    assert read_image(tmp_path / "usual.png").shape[:2] == (96, 128)
    cv2.imwrite(str(tmp_path / "small.png"), read_image(few[0])[:64])
    assert "--whole-frame" in cli("train", "part", tmp_path / "small.png").err
    fresh = cli("train", "part", "--version", 1, "--fresh", "--method", "sparse", "--json").json
    assert (fresh["parent"], fresh["report"]["images"], fresh["has_roi"]) == (1, 2, False)
    assert fresh["options"]["false_reject_rate"] == 0.01


def test_an_unfit_recipe_is_stored_and_goes_live_only_when_asked(cli, noise, tmp_path):
    trained = cli("train", "part", noise, "--method", "paper", "--json")
    assert (trained.code, trained.json["fitness"], trained.json["active"]) == (3, "unfit", False)
    assert read_image(trained.json["picture"]).ndim == 3
    assert cli("recipes", "show", "part").out.startswith(
        "This recipe is unfit for use.\n  It found"
    )
    assert cli("inspect", "part", noise / "0.png").code == 2
    assert cli("inspect", "part", noise / "0.png", "--version", 1).code in (0, 1)
    assert not cli("recipes", "limit", "part", 0.5, "--version", 1, "--json").json["active"]
    assert cli("recipes", "activate", "part", 1, "--json").json["active"]


def test_it_says_that_it_was_not_evaluated_until_it_was(cli, service, add_recipe, dataset):
    add_recipe(service)
    caution = "not been evaluated on real defects"
    assert caution in cli("recipes", "show", "part").out
    cli("evaluate", "part", dataset)
    assert cli("recipes", "limit", "part", 1, "--json").json["version"] == 1, "it has not moved"
    assert cli("recipes", "limit", "part", 0.9, "--json").json["version"] == 2
    assert caution not in cli("recipes", "show", "part").out


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_recipe_of_an_earlier_release_is_marked_and_trained_again(cli, site, tmp_path, release):
    shutil.unpack_archive(FROZEN / f"{release}.tar.xz", tmp_path / "frozen", filter="data")
    shutil.copytree(tmp_path / "frozen/home", site.values["home"], dirs_exist_ok=True)
    listed = cli("recipes").out
    assert "maybe too loose" in listed
    assert "`sparsight train sparse`" in listed
    before = cli("recipes", "show", "sparse", "--json").json
    assert "too loose" in before["assessment"]["headline"]
    after = cli("train", "sparse", "--json").json
    assert (after["active"], after["parent"]) == (True, before["version"])
    assert after["fitness"] in ("good", "weak")
    assert (after["has_types"], after["method"]) == (before["has_types"], "sparse")
    assert after["report"]["images"] == before["report"]["images"]
    assert "`sparsight train sparse`" not in cli("recipes").out


def test_with_no_folder_there_must_be_a_recipe(cli):
    outcome = cli("train", "absent")
    assert (outcome.code, "give it good images" in outcome.err) == (2, True)


def test_a_recipe_for_strips_takes_any_length(cli, service, tmp_path):
    rng = np.random.default_rng(0)
    for length in (200, 260, 320):
        strip = rng.normal(128, 4, (length, 64)).astype(np.uint8)
        cv2.imwrite(str(tmp_path / f"{length}.png"), strip)
    cli("train", "strip", *tmp_path.glob("*.png"), "--method", "sparse")
    version = service.database.query(recipes.get_version, "strip", 1)
    assert takes_size(service, version, 5000, 64)
    assert not takes_size(service, version, 200, 128)
