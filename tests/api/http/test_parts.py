import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest
from sparsight.models.imaging.decoding import decode_image, encode_image
from sparsight.models.store import outbox, retention
from sparsight.models.store.inspections.results import Filter
from sparsight.models.store.statistics.quality import Counts, by_line, totals
from sparsight.models.store.tables.base import utc_now

from harness.processes import wait_until


def _fresh(file, count=[0]):  # noqa: B006
    """The same picture in other bytes, so that no camera counts as frozen."""
    count[0] += 1
    image = decode_image(file, name="")
    return b"P5\n#%d\n%d %d\n255\n" % (count[0], *image.shape[::-1]) + image.tobytes()


def test_views_under_one_part_id_count_as_one_part(each_service, add_recipe, served, good, bad):
    add_recipe(each_service), add_recipe(each_service, "other")
    began, query = utc_now(), each_service.database.query
    query_counts = lambda **which: query(totals, Filter(**which))  # noqa: E731
    sent = [
        *(("A", "top", "part", good), ("A", "side", "part", bad), ("A", "end", "other", good)),
        *((f"B{n}", camera, "part", good) for n in range(4) for camera in ("top", "side")),
        *(("twice", "top", "part", good), ("twice", "top", "part", good)),
    ]
    with served(each_service) as api, ThreadPoolExecutor(3) as pool:

        def send(row):
            part_id, camera, recipe, file = row
            api.inspect(_fresh(file), recipe, part_id=part_id, camera=camera, line="L", lot="7")

        list(pool.map(send, sent))
        [part] = api.line.get("/parts", params={"part_id": "A"}).json()["parts"]
        assert part["verdict"] == "reject"
        assert {name: view["verdict"] for name, view in part["views"].items()} == {
            "top": "pass",
            "side": "reject",
            "end": "pass",
        }
        assert api.count() == len(sent)
        assert query_counts() == query_counts(lot="7") == Counts(passed=6, rejected=1)
        assert query_counts(since=began, until=utc_now() + timedelta(seconds=1)) == Counts(6, 1)
        assert query(by_line, Filter()) == {"L": Counts(6, 1)}
        assert query_counts(recipe="part") == Counts(6, 1)
        assert query_counts(recipe="other") == Counts(1)
        each_service.database.commit(
            retention.forget_results, [view["id"] for view in part["views"].values()]
        )
        assert api.line.get(f"/parts/{part['id']}").status_code == 404
        assert query_counts() == Counts(6, 1)


def test_a_missing_view_fails_its_part_and_the_outputs_hear(each_service, add_recipe, served, good):
    add_recipe(each_service)
    database = each_service.database
    database.commit(outbox.register, "webhook")
    with served(each_service) as api:

        def part(part_id):
            return api.line.get("/parts", params={"part_id": part_id}).json()["parts"][0]

        api.inspect(_fresh(good), part_id="whole", camera="top", views="top,side")
        assert (part("whole")["verdict"], part("whole")["missing"]) == (None, ["side"])
        assert database.query(totals, Filter()) == Counts()
        api.inspect(_fresh(good), part_id="whole", camera="side", views="side, top")
        assert part("whole")["verdict"] == "pass"
        api.inspect(
            _fresh(good), part_id="half", camera="top", views="top,side", views_within_s=0.1
        )
        assert wait_until(lambda: part("half")["verdict"]) == "error"
        assert "side" in part("half")["error"]
    assert database.query(totals, Filter()) == Counts(passed=1, errors=1)
    bodies = [json.loads(each.body) for each in database.query(outbox.due, "webhook", limit=99)]
    assert [(b["part_id"], b["verdict"]) for b in bodies if b.get("kind") == "part"] == [
        ("whole", "pass"),
        ("half", "error"),
    ]


def test_hot_folders_bring_the_views_of_one_part(cli, service, add_recipe, tmp_path, good, bad):
    add_recipe(service)
    for camera, file in (("top", good), ("side", bad)):
        (tmp_path / camera).mkdir()
        (tmp_path / camera / "SN1.png").write_bytes(file)
        options = ("--camera", camera, "--views", "top,side", "--part-id-pattern", r"SN\d+")
        cli("watch", "part", tmp_path / camera, "--once", *options)
    [part] = cli("parts", "--json").records
    assert (part["part_id"], part["verdict"], len(part["views"])) == ("SN1", "reject", 2)
    assert "side reject, top pass" in cli("parts").out
    # A file whose name gives no part id can never be joined by its other view.
    (tmp_path / "side/nameless.png").write_bytes(good)
    cli("watch", "part", tmp_path / "side", "--once", *options)
    assert cli("parts", "--json").records[0]["missing"] == ["top"]


def test_a_raw_frame_is_judged_like_its_file(api, bad):
    image = decode_image(bad, name="")
    raw = {"pixel_format": "Mono8", "width": image.shape[1], "height": image.shape[0]}
    found = api.inspect(image.tobytes(), **raw)
    assert found["score"] == api.inspect(encode_image(image))["score"]
    stored = api.admin.get(f"/inspections/{found['id']}/image").content
    assert np.array_equal(decode_image(stored, name=""), image)


@pytest.mark.parametrize(
    ("labels", "said"),
    [
        ({"pixel_format": "Mono8", "width": 3, "height": 3}, "has 9 bytes"),
        ({"pixel_format": "YUV422", "width": 2, "height": 2}, "not supported"),
        ({"width": 2}, "needs all of"),
        ({"views": "top,side", "camera": "top"}, "need a part id"),
        ({"views": "top,side", "camera": "end", "part_id": "A"}, "one of the views"),
    ],
)
def test_wrong_frames_and_views_are_refused(api, labels, said):
    answer = api.line.post("/recipes/part/inspections", content=bytes(4), params=labels)
    assert answer.is_client_error
    assert said in answer.text
