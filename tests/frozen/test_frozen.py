"""What each release stored still opens, whole, and gives the same results."""

import json
import shutil
from pathlib import Path

import pytest

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    """The expectations, with the rest unpacked into the current folder."""
    shutil.unpack_archive(request.param, tmp_path / "frozen", filter="data")
    monkeypatch.chdir(tmp_path / "frozen")
    return json.loads(Path("expected.json").read_text())


def holds(found, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict):
        return all(key in found and holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


def assert_judges_alike(cli, recipe, expected):
    before = {each["image"]: each for each in expected["results"] if each["recipe"] == recipe}
    after = cli("inspect", recipe, "images/test", "--json").records
    assert len(after) == len(before) == 18
    assert {each["verdict"] for each in after} == {"pass", "reject"}
    for now in after:
        then = before[now["image"]]
        assert now["verdict"] == then["verdict"]
        # Processors round differently.
        assert now["score"] == pytest.approx(then["score"], rel=0.02, abs=0.01)
        for region, earlier in zip(now["regions"], then["regions"], strict=True):
            assert region["type"] == earlier["type"]
            for side in ("x", "y", "width", "height"):
                assert region[side] == pytest.approx(earlier[side], abs=1)


def test_there_is_a_release_to_test():
    assert ARCHIVES


def test_a_database_and_a_recipe_of_each_method(stored, cli, site):
    shutil.copytree("home", site.values["home"], dirs_exist_ok=True)
    assert holds(cli("results", "--json").records, stored["results"])
    assert holds(cli("recipes", "--json").json, stored["recipes"])
    for method in ("paper", "original", "sparse", "deep"):
        assert_judges_alike(cli, method, stored)


def test_a_backup(stored, cli, each_site):
    assert cli("restore", "backup", on=each_site).code == 0
    assert holds(cli("results", "--json", on=each_site).records, stored["results"])


def test_an_exported_recipe(stored, cli):
    assert cli("import", "sparse.sparsight").code == 0
    assert_judges_alike(cli, "sparse", stored)
