import csv

import cv2
import numpy as np
import pytest

from true_sizes import Plate, mark

TEXT = """pixel_size_mm = 0.02
[[zone]]
name = "seal"
polygon = [[0, 0], [100, 0], [100, 200], [0, 200]]
[[allow]]
zone = "rest"
max_length_mm = 0.5
grade = "B"
"""


@pytest.fixture
def write(tmp_path):
    plate = Plate(240, 200)

    def write(name, x=0, length_px=0, shift_px=0, contrast=70):
        marks = [(x, 80, mark("scratch", length_px, 45, contrast))] if length_px else []
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        cv2.imwrite(str(tmp_path / name), np.roll(plate.shot(*marks), shift_px, axis=1))
        return tmp_path / name

    return write


def test_a_specification_judges_and_survives_retraining_and_export(cli, write, tmp_path):
    for index in range(10):
        write(f"good/{index}.png")
        write(f"moved/{index}.png", shift_px=-16)
    cli("train", "part", tmp_path / "good", "--method", "sparse")
    (file := tmp_path / "spec.toml").write_text(TEXT + 'type = "dent"\n')
    refused = cli("spec", "part", file)
    assert (refused.code, "line 9: allow 1, type" in refused.err) == (2, True)
    file.write_text(TEXT)
    stored = cli("spec", "part", file, "--json").json
    assert (stored["version"], stored["active"]) == (2, True)
    file.write_text(cli("spec", "part").out)
    assert cli("spec", "part", file, "--json").json["version"] == 2

    def judged(recipe, shift_px=0):
        for name, x, length_px in (("a", 104, 16), ("b", 130, 30), ("c", 60, 16)):
            write(f"new/{name}.png", x, length_px, shift_px)
        results = cli("inspect", recipe, tmp_path / "new", "--json").records
        return [
            (
                r["verdict"],
                r["grade"],
                *([each["zone"] for each in r[n]] for n in ("regions", "allowed")),
            )
            for r in results
        ]

    expected = [
        ("pass", "B", [], ["rest"]),
        ("reject", None, ["rest"], []),
        ("reject", None, ["seal"], []),
    ]
    assert judged("part") == expected
    rows = list(csv.DictReader(cli("results", "--csv").out.splitlines()))
    assert sorted(float(row["length_mm"]) for row in rows) == pytest.approx(
        [0.32, 0.32, 0.6], abs=0.04
    )

    # Were the new photos' pose taken as the usual one, the seal would reach over the first scratch.
    again = cli("train", "part", tmp_path / "moved", "--json").json
    assert (again["active"], again["specification"]) == (True, stored["specification"])
    assert judged("part", -16) == expected
    cli("export", "part", tmp_path / "part.sparsight")
    cli("import", tmp_path / "part.sparsight", "--name", "copy")
    assert judged("copy", -16) == expected


def test_the_limits_that_evaluating_and_tuning_promise_come_true(cli, write, tmp_path):
    for index in range(10):
        write(f"good/{index}.png")
    for index in range(4):
        write(f"set/test/good/{index}.png")
        write(f"set/test/short/{index}.png", 90, 12)
    cli("train", "part", tmp_path / "good", "--method", "sparse", "--min-defect-px", 20)
    rows = cli("evaluate", "part", tmp_path / "set", "--json").json["limits"]
    row = min(
        (row for row in rows if row["limit_scale"] >= 0.5), key=lambda row: row["limit_scale"]
    )
    assert row["limit_scale"] < 1
    cli("recipes", "limit", "part", row["limit_scale"])
    results = cli("inspect", "part", tmp_path / "set/test/short", "--json").records
    assert row["escapes"] == sum(each["verdict"] == "pass" for each in results)
