import csv
import io
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest
from sparsight.models.imaging.decoding import decode_image, encode_image

SUBMIT = "/recipes/part/inspections"


def test_a_waited_verdict_is_the_detectors_own(api, detector, bad):
    expected = detector.inspect(decode_image(bad, name="bad"))
    labels = {"part_id": "P-1", "lot": "own", "line": "L1", "camera": "top"}
    found = api.inspect(bad, name="b.png", captured_at="2027-01-01T10:00:00+02:00", **labels)
    assert (found["verdict"], found["score"]) == ("reject", expected.score)
    assert [(r["x"], r["y"]) for r in found["regions"]] == [(r.x, r.y) for r in expected.regions]
    assert found.items() >= labels.items()
    assert (found["image"], found["captured_at"]) == ("b.png", "2027-01-01T08:00:00+00:00")


def test_submit_then_poll(api, good):
    # The type that `curl --data-binary` announces.
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    accepted = api.line.post(SUBMIT, content=good, headers=headers)
    assert (accepted.status_code, accepted.json()["verdict"]) == (202, None)
    polled = api.line.get(api.url + accepted.headers["Location"], params={"wait": 90}).json()
    assert (polled["id"], polled["verdict"], polled["regions"]) == (
        accepted.json()["id"],
        "pass",
        [],
    )


def test_a_form_carries_the_file_name_and_labels(api, good):
    form = {"files": {"anything": ("Maß 1.png", good)}, "data": {"lot": "Lös", "line": ""}}
    found = api.line.post(SUBMIT, params={"wait": 90}, **form).json()
    assert (found["image"], found["lot"], found["line"]) == ("Maß 1.png", "Lös", None)


def test_a_batch_keeps_its_order_and_loses_no_broken_file(api, good, bad):
    images = {"a.png": bad, "b.png": good, "c.png": good[:500], "d.png": b""}
    response = api.line.post(
        f"{SUBMIT}/batch",
        params={"wait": 90, "lot": "batch"},
        files=[("images", each) for each in images.items()],
        data={"part_id": ["1", "2", "3", "4"], "line": "L2"},
    )
    found = response.json()["inspections"]
    assert [each["verdict"] for each in found] == ["reject", "pass", "error", "error"]
    assert [(e["image"], e["part_id"], e["line"]) for e in found] == [
        (name, str(number), "L2") for number, name in enumerate(images, 1)
    ]
    assert found[2]["error"].startswith("c.png: ")


def test_a_body_too_large_for_memory_arrives_intact(api, good):
    noise = np.random.default_rng(0).bytes(9_000_000)
    files = [("images", ("big.png", noise)), ("images", ("good.png", good))]
    ids = api.line.post(f"{SUBMIT}/batch", files=files).json()["ids"]
    assert [api.operator.get(f"/inspections/{i}/original").content for i in ids] == [noise, good]


def test_identical_frames_without_a_key_are_two_inspections(api, good):
    assert api.inspect(good)["id"] != api.inspect(good)["id"]


def test_a_resend_is_harmless_and_other_content_conflicts(api, good, bad):
    def send(image, part_id="1"):
        params = {"lot": "resend", "part_id": part_id}
        return api.line.post(SUBMIT, content=image, params=params, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(4) as pool:
        assert len({response.json()["id"] for response in pool.map(send, [good] * 4)}) == 1
    assert send(bad).status_code == 409
    assert "part_id" in send(good, part_id="2").json()["detail"]
    assert api.count(lot="resend") == 1


def test_a_resent_batch_must_be_the_same_batch(api, good, bad):
    def send(*images):
        files = [("images", ("a.png", image)) for image in images]
        headers = {"Idempotency-Key": "batch"}
        return api.line.post(f"{SUBMIT}/batch?lot=rebatch", files=files, headers=headers)

    assert send(good, bad).json()["ids"] == send(good, bad).json()["ids"]
    for other in ([good], [good, bad, bad], [bad, good]):
        assert send(*other).status_code == 409
    assert api.count(lot="rebatch") == 2


@pytest.mark.parametrize(
    ("path", "request_", "status", "cause"),
    [
        ("/recipes/nope/inspections", {"content": b"x"}, 404, "no recipe 'nope'"),
        (SUBMIT, {"content": b""}, 422, "no image"),
        (SUBMIT + "?partid=1", {"content": b"x"}, 422, "partid: there is no such parameter"),
        (SUBMIT + "?lot=1&lot=2", {"content": b"x"}, 422, "lot is given 2 times"),
        ("/recipes/part/syntheses", {"content": b"{}"}, 422, "Content-Type"),
        (SUBMIT + "?version=9", {"content": b"x"}, 404, "no version 9"),
        (SUBMIT + "?wait=nan", {"content": b"x"}, 422, "wait"),
        (SUBMIT + "?lot=a%00", {"content": b"x"}, 422, "control character"),
        (SUBMIT + "?captured_at=2027-01-01T10:00", {"content": b"x"}, 422, "no time zone"),
        (SUBMIT + "?captured_at=0001-01-01T00:00%2B05:00", {"content": b"x"}, 422, "range"),
        (SUBMIT, {"files": [("a", b"x"), ("b", b"y")]}, 422, "batch"),
        (SUBMIT, {"files": {"a": b"x"}, "data": {"lott": "1"}}, 422, "lott"),
        (SUBMIT + "?lot=1", {"files": {"a": b"x"}, "data": {"lot": "2"}}, 422, "both"),
        (SUBMIT, {"files": {"a": b"x"}, "data": {"lot": ["1", "2"]}}, 422, "2 times for 1"),
        (SUBMIT, {"files": {"a": (None, b"x" * 5000)}}, 413, "needs a file name"),
        (SUBMIT + "/batch", {"files": [("a", b"x")] * 5}, 413, "at most 4"),
        (SUBMIT, {"content": bytes(12_000_001)}, 413, "12 MB"),
        (SUBMIT, {"content": [bytes(10**6)] * 13}, 413, "12 MB"),
        ("/recipes/part/syntheses", {"json": "x" * 2 * 10**6}, 413, "1 MB"),
    ],
)
def test_what_is_refused_is_not_accepted(api, path, request_, status, cause):
    before = api.count()
    response = api.admin.post(path, **request_)
    assert (response.status_code, api.count()) == (status, before)
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    ("boundary", "body"),
    [
        ("", b"x"),
        ("; boundary=b", b"nonsense"),
        (
            "; boundary=b",
            b'--b\r\nContent-Disposition: form-data; name=a; filename="a"\r\n\r\nhalf',
        ),
    ],
)
def test_a_damaged_form_is_refused(api, boundary, body):
    headers = {"Content-Type": f"multipart/form-data{boundary}"}
    assert api.line.post(SUBMIT, content=body, headers=headers).status_code == 400


def test_a_recipe_name_may_hold_a_slash(api, add_recipe, good):
    add_recipe(api.service, name := 'M8/20 "ß" 5%2F')
    assert api.inspect(good, quote(name, safe=""))["recipe"] == name
    assert api.admin.get(f"/recipes/{quote(name, safe='')}").json()["name"] == name


def test_listing_export_and_statistics_agree(api, good, bad):
    lot = "=SUM(A1)"
    made = [api.inspect(image, lot=lot, line="A") for image in (good, bad, good, b"no image")]
    listed, cursor = [], ""
    while cursor is not None:
        page = api.line.get("/inspections", params={"lot": lot, "limit": 3, "cursor": cursor})
        listed, cursor = listed + page.json()["inspections"], page.json()["next_cursor"]
    assert listed == made[::-1]
    assert api.count(lot=lot, verdict="reject", recipe="part", version=1, type="") == 1
    # Typed into a URL, the plus sign of a zone is not escaped.
    since = api.line.get(f"/inspections?line=A&since={made[2]['created_at']}").json()
    assert since["inspections"] == listed[:2]

    def get(path, **more):
        return api.operator.get(path, params={"lot": lot, **more})

    rows = list(csv.DictReader(io.StringIO(get("/inspections.csv").content.decode("utf-8-sig"))))
    assert [(int(row["id"]), row["lot"]) for row in rows] == [(e["id"], f"'{lot}") for e in listed]
    expected = {"passed": 2, "rejected": 1, "errors": 1, "total": 4, "yield": 0.5}
    over_time = get("/statistics/yield", zone="Asia/Kathmandu").json()
    assert over_time.items() >= expected.items()
    assert [each["start"][-12:] for each in over_time["periods"]] == [":00:00+05:45"] * 24
    assert get("/statistics/comparison", by="line").json()["groups"] == [{"name": "A"} | expected]
    assert [(c["type"], c["parts"]) for c in get("/statistics/pareto").json()["types"]] == [
        (None, 1)
    ]
    assert get("/inspections.csv", recipe="nope").status_code == 404
    assert get("/statistics/yield", zone="Mars/Olympus").status_code == 422


def test_pictures(api, detector, bad):
    found, image = api.inspect(bad), decode_image(bad, name="bad")

    def picture(name):
        response = api.operator.get(f"/inspections/{found['id']}/{name}")
        assert response.headers["Content-Type"].startswith("image/"), response.text
        return decode_image(response.content, name=name)

    assert np.array_equal(picture("image"), image)
    assert np.array_equal(picture("reconstruction"), detector.explain(image).reconstruction)
    drawn = [picture(name) for name in ("thumbnail", "preview", "overlay", "heat")]
    assert {each.shape for each in drawn} == {(*image.shape, 3)}
    assert not np.array_equal(drawn[2], drawn[3])
    assert picture("regions/0/crop").shape[1] >= found["regions"][0]["width"]
    assert api.line.get(f"/inspections/{found['id']}/regions/99/crop").status_code == 404


def test_an_error_has_a_thumbnail_but_no_overlay(api):
    found = api.inspect(encode_image(np.zeros((500, 1000), np.uint8)))
    thumbnail = api.line.get(f"/inspections/{found['id']}/thumbnail").content
    assert (found["verdict"], decode_image(thumbnail, name="").shape) == ("error", (160, 320, 3))
    assert api.line.get(f"/inspections/{found['id']}/overlay").status_code == 409


def test_an_idempotency_key_may_be_any_text(api, good):
    def send(key, images=1):
        files, headers = [("images", good)] * images, {"Idempotency-Key": key.encode()}
        return api.line.post(f"{SUBMIT}/batch", files=files, headers=headers).json()["ids"]

    batch = send("Größe", images=2)
    assert send("Größe", images=2) == batch
    assert send("Größe№1")[0] not in batch
