import os
import shutil

import cv2
import numpy as np
import pytest
from sparsight.models import read_image
from sparsight.models.store.jobs.records import list_jobs
from sparsight.workers.ingest.file_stream import inspect_files

from harness.processes import wait_until


@pytest.fixture
def version(service, add_recipe):
    return add_recipe(service)


@pytest.fixture
def good(dataset):
    return dataset / "test/good/000.png"


@pytest.fixture
def bad(good, tmp_path):
    image = read_image(good)
    image[40:52, 60:72] = 255
    cv2.imwrite(str(tmp_path / "bad.png"), image)
    return tmp_path / "bad.png"


def test_the_exit_code_is_the_worst_outcome(cli, version, good, bad, tmp_path):
    assert cli("inspect", "part", good).code == 0
    outcome = cli("inspect", "part", good, bad)
    assert outcome.code == 1
    assert [line.split()[0] for line in outcome.out.splitlines()] == ["pass", "reject"]
    assert outcome.err.endswith("2 images: 1 pass, 1 reject, 0 error\n")
    assert cli("inspect", "part", bad, tmp_path / "absent.png").code == 3


def test_a_record_has_the_documented_form(cli, each_site, add_recipe, bad):
    add_recipe(each_site.service())
    record = cli("inspect", "part", bad, "--json", "--lot", "L7", on=each_site).json
    shown = [record[key] for key in ("image", "recipe", "version", "verdict", "error", "lot")]
    assert shown == [str(bad), "part", 1, "reject", None, "L7"]
    region = record["regions"][0]
    assert {*region} == {
        *("x", "y", "width", "height", "area_px", "score", "type", "confidence"),
        *("zone", "length_px", "width_px", "length_mm", "width_mm", "area_mm2"),
    }
    assert region["x"] < 66 < region["x"] + region["width"]
    assert region["y"] < 46 < region["y"] + region["height"]
    assert cli("jobs", "show", record["id"], "--json", on=each_site).json["result"] == record


def test_each_bad_file_is_an_error_that_names_it_and_the_rest_go_on(
    cli, site, version, good, tmp_path
):
    site.values["max_image_mb"] = 1
    (tmp_path / "empty.png").touch()
    (tmp_path / "cut.png").write_bytes(good.read_bytes()[:500])
    (tmp_path / "notes.txt").write_text("not a picture")
    (tmp_path / "heavy.png").write_bytes(bytes(1_000_001))
    os.mkfifo(tmp_path / "pipe.png")
    cv2.imwrite(str(tmp_path / "large.png"), np.zeros((300, 400), np.uint8))
    causes = {
        "empty.png": "is empty",
        "cut.png": "damaged",
        "notes.txt": "not a PNG",
        "heavy.png": "over the limit of 1 MB",
        "pipe.png": "not a regular file",
        "large.png": "400×300",
        "absent.png": "No such file",
    }
    *errors, last = cli("inspect", "part", *(tmp_path / n for n in causes), good, "--json").records
    for record, (name, cause) in zip(errors, causes.items(), strict=True):
        assert (record["verdict"], record["score"]) == ("error", None)
        assert record["error"].count(str(tmp_path / name)) == 1
        assert cause in record["error"]
    assert last["verdict"] == "pass"


def test_wrong_usage_gets_one_line(cli, version, good, tmp_path):
    (tmp_path / "empty").mkdir()
    cases = {
        "no recipe 'prat' (known: 'part')": ("prat", good),
        "no version 2": ("part", good, "--version", 2),
        "holds no images": ("part", tmp_path / "empty"),
        "cannot be made a folder": ("part", good, "--overlays", good),
    }
    for message, arguments in cases.items():
        outcome = cli("inspect", *arguments)
        assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
        assert message in outcome.err


def test_odd_names_stay_text_and_get_their_own_overlays(cli, version, good, tmp_path):
    names = ["a/x.PNG", "b/x.png", "Prüfung/部品 01.png", "\x1b[2J\npass.png", "M\udcfcll.png"]
    folder = tmp_path / "in"
    for name in [*names, "._x.png", "Thumbs.db"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(good, folder / name)
    for _ in range(2):
        outcome = cli("inspect", "part", folder, "--overlays", folder / "out")
        assert (outcome.code, outcome.out.count("\n")) == (0, len(names))
    assert "\x1b" not in outcome.out
    assert "部品 01.png" in outcome.out
    shapes = [read_image(path).shape for path in (folder / "out").rglob("*.png")]
    assert shapes == [(96, 128, 3)] * len(names)


def test_an_error_removes_the_overlay_of_an_earlier_run(cli, version, bad, tmp_path):
    cli("inspect", "part", bad, "--overlays", tmp_path / "out")
    assert len(list((tmp_path / "out").iterdir())) == 1
    bad.write_bytes(b"")
    cli("inspect", "part", bad, "--overlays", tmp_path / "out")
    assert list((tmp_path / "out").iterdir()) == []


def test_a_long_list_streams(service, version, good):
    def jobs():
        with service.database.read() as connection:
            return list_jobs(connection, limit=None)

    stream = inspect_files(service, version, [good] * 10_000)
    assert next(stream).verdict == "pass"
    wait_until(lambda: all(job.finished for job in jobs()))
    stream.close()
    assert len(jobs()) < 200


def test_a_failed_inspection_can_be_replayed(cli, site, version, good):
    site.values["max_image_megapixels"] = 0.001
    job_id = cli("inspect", "part", good, "--json").json["id"]
    assert "past the limit" in cli("jobs", "list", "--state", "failed").out
    assert cli("jobs", "retry", job_id).code == 3
    del site.values["max_image_megapixels"]
    outcome = cli("jobs", "retry", job_id, "--json")
    assert (outcome.code, outcome.json["result"]["verdict"]) == (0, "pass")
    assert cli("jobs", "retry", job_id).code == cli("jobs", "cancel", job_id).code == 2
    assert cli("jobs", "show", 999, "--wait").code == 2


def test_wildcards_that_the_shell_left_are_expanded(cli, service, add_recipe, dataset):
    add_recipe(service)
    found = cli("inspect", "part", dataset / "test/good/*.png", "--json").records
    assert [each["image"] for each in found] == sorted(map(str, dataset.glob("test/good/*.png")))
    assert cli("inspect", "part", dataset / "test/good/*.bmp").code == 3  # an `error`
