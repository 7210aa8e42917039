import io

import pytest
from sparsight.api.http.context import Context
from sparsight.api.http.folders import unpacked
from sparsight.api.http.uploads import UploadedFile
from sparsight.workers.ingest.gate import Limits


def _done(response):
    assert response.status_code == 200, response.text
    assert response.json()["state"] == "done", response.json()["error"]
    return response.json()["result"]


def test_train_then_manage_versions(api, dataset, zipped, bad):
    images = zipped(dataset / "train/good", "my photos/")
    path = "/recipes/new/trainings?wait=90&method=sparse&false_reject_rate=0.02"
    first = api.admin.post(path, content=images, headers={"Idempotency-Key": "t"})
    assert _done(first)["options"]["false_reject_rate"] == 0.02
    again = api.admin.post(path, content=images, headers={"Idempotency-Key": "t"})
    assert again.json()["id"] == first.json()["id"]
    other = api.admin.post(f"{path}&grid=5", content=images, headers={"Idempotency-Key": "t"})
    assert other.status_code == 409
    assert api.operator.get("/jobs?kind=train").json()["jobs"][0]["id"] == first.json()["id"]
    score = api.inspect(bad, "new")["score"]

    moved = api.admin.post("/recipes/new/versions/1/limit", json={"limit_scale": 2})
    assert (moved.status_code, moved.json()["version"]) == (201, 2)
    assert api.inspect(bad, "new")["score"] == pytest.approx(score / 2)
    assert api.admin.post("/recipes/new/rollback").json()["version"] == 1
    assert api.admin.post("/recipes/new/versions/2/activate").json()["active"]
    history = api.operator.get("/recipes/new").json()
    assert [each["version"] for each in history["activations"]] == [1, 2, 1, 2]

    exported = api.admin.get("/recipes/new/versions/1/export").content
    assert api.admin.post("/recipes/copy/import", content=exported).status_code == 201
    assert api.inspect(bad, "copy")["score"] == score
    assert api.admin.post("/recipes/copy/import", content=exported[:999]).status_code == 422


def test_a_zip_of_a_folder_and_its_loose_files_evaluate_alike(api, dataset, zipped):
    path = "/recipes/part/evaluations?wait=90"
    junk = zipped({"__MACOSX/x/._a.png": b"", ".DS_Store": b""})
    files = [("files", ("a.zip", zipped(dataset, "export 1/"))), ("files", ("junk.zip", junk))]
    response = api.admin.post(path, files=files)
    loose = [
        ("files", (each.relative_to(dataset).as_posix(), each.read_bytes()))
        for each in dataset.rglob("*.png")
    ]
    assert _done(response) == _done(api.admin.post(path, files=loose))
    assert {each["image"] for each in _done(response)["results"]} == {
        each.relative_to(dataset).as_posix() for each in dataset.glob("test/*/*.png")
    }
    assert api.operator.get(f"/jobs/{response.json()['id']}/sheet").content[1:4] == b"PNG"


def test_tuning(api, dataset, zipped):
    path = "/recipes/part/tunings?wait=90&steps=3&max_rounds=1&activate=false"
    response = api.admin.post(path, content=zipped(dataset))
    assert _done(response)["activated"] is False
    assert api.operator.get(f"/jobs/{response.json()['id']}/rounds").json()["rounds"]


def test_types_synthesis_and_labels(api, zipped):
    import numpy as np
    from sparsight.models.imaging.decoding import encode_image

    rng = np.random.default_rng(0)

    def crop(height, width):
        image = rng.normal(150, 4, (32, 32))
        image[16 - height : 16 + height, 16 - width : 16 + width] -= rng.uniform(50, 90)
        return encode_image(image.astype(np.uint8))

    crops = {f"pit/{n}.png": crop(4 + n % 3, 4 + n % 2) for n in range(14)}
    crops |= {f"scratch/{n}.png": crop(1 + n % 2, 9 + n % 5) for n in range(14)}
    learned = api.admin.post("/recipes/kinds/types?wait=90", content=zipped(crops, "crops/"))
    assert _done(learned)["types"] == ["pit", "scratch"]
    assert api.operator.get("/recipes/kinds/types").json()["pairs"][0]["pair"] == ["pit", "scratch"]
    typed = api.admin.post("/recipes/kinds/classifications?wait=90", content=crops["pit/0.png"])
    assert _done(typed)[0]["type"] == "pit"

    asked = {"pair": ["scratch", "pit"], "count": 2}
    drawn = api.admin.post("/recipes/kinds/syntheses?wait=90", json=asked)
    assert _done(drawn)["requested"] == 2
    sample, _ = api.operator.get(f"/jobs/{drawn.json()['id']}/samples").json()["samples"]
    assert api.operator.get(f"/samples/{sample['id']}/image").content[1:4] == b"PNG"
    labelled = api.operator.put(f"/samples/{sample['id']}/label", json={"label": "pit"}).json()
    assert (labelled["label"], labelled["labelled_by"]) == ("pit", "the operator")
    assert _done(api.admin.post("/recipes/kinds/types?wait=90"))["labelled_samples"] == 1


@pytest.mark.parametrize(
    ("members", "status", "cause"),
    [
        ({"../a.png": b"x"}, 422, "inside the upload"),
        ({"good\\..\\..\\a.png": b"x"}, 422, "inside the upload"),
        ({"C:a.png": b"x"}, 422, "inside the upload"),
        ({"a/" * 40 + "a.png": b"x"}, 422, "deeply nested"),
        ({"a": b"x", "a/b.png": b"x"}, 422, "two files"),
        ({"a.png": bytes(21 * 10**6)}, 413, "20 MB unzipped"),
        ({"notes.pdf": b"x"}, 422, "no test images"),
        ({"a.png": b"x"}, 422, "nothing says which images are good"),
    ],
)
def test_a_bad_dataset_is_refused_and_leaves_nothing(api, zipped, members, status, cause):
    response = api.admin.post("/recipes/part/evaluations", content=zipped(members))
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert str(api.service.settings.home) not in response.text
    assert {each.name for each in api.service.settings.folder("cache").iterdir()} <= {"pictures"}


def test_a_labelled_set_is_not_trained_on(api, dataset, zipped):
    response = api.admin.post("/recipes/mixed/trainings", content=zipped(dataset / "test", "x/"))
    assert response.status_code == 422
    assert response.json()["detail"].startswith("melt: its name does not say good parts")


def test_a_damaged_zip_is_named_as_such(api, zipped, good):
    whole = zipped({"good/a.png": good})
    for damaged in (whole[:-30], whole[:100] + bytes(50) + whole[150:]):
        response = api.admin.post("/recipes/part/trainings", content=damaged)
        assert (response.status_code, "is damaged" in response.text) == (422, True)


@pytest.mark.parametrize(
    ("names", "top"),
    [
        (["set/good/a.png", "set/pit/a.png"], {"good", "pit"}),
        (["photos/a.png", "photos/a_mask.png"], {"a.png", "a_mask.png"}),
        (["photos/a.png", "photos/a.json"], {"a.png", "a.json"}),
        (["pit/a.png"], {"pit"}),
        (["good/monday/a.png"], {"good"}),
    ],
)
def test_a_zips_outer_folder_is_dropped_unless_it_names_a_type(api, zipped, names, top):
    data = zipped(dict.fromkeys(names, b"x"))
    files = [UploadedFile("", "", io.BytesIO(data), 0, len(data))]
    with unpacked(Context(api.service, Limits()), files) as folder:
        assert {path.name for path in folder.iterdir()} == top


def test_a_training_takes_uploaded_weights_and_names_none(api, dataset, zipped, weights_file):
    images = ("files", ("good.zip", zipped(dataset / "train/good")))
    path = "/recipes/networked/trainings?wait=200&method=deep"
    weights = ("weights", ("tiny.safetensors", weights_file.read_bytes()))
    report = _done(api.admin.post(path, files=[images, weights]))["report"]
    assert report["weights"] == "tiny.safetensors"
    damaged = api.admin.post(path, files=[images, ("weights", ("a.safetensors", b"x"))])
    assert (damaged.status_code, damaged.json()["code"]) == (422, "invalid")
    assert str(api.service.settings.home) not in damaged.text
    assert api.admin.post(f"{path}&weights={weights_file}", files=[images]).status_code == 422


def test_a_refusal_has_a_code(api):
    for response, code in (
        (api.stranger.get("/recipes"), "unauthorized"),
        (api.line.get("/recipes"), "forbidden"),
        (api.admin.get("/recipes/absent"), "not_found"),
        (api.admin.get("/inspections?limit=0"), "invalid"),
        (api.admin.post("/recipes/copy/import", content=b"x"), "bad_file"),
    ):
        assert (response.json()["code"], response.json()["data"]) == (code, {})
