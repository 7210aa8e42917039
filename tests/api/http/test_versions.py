"""Changes that name the version that they replace, and training without an upload of images."""

import numpy as np
import pytest


def test_a_change_that_expects_another_version_changes_nothing(api, add_recipe):
    for _ in range(3):
        add_recipe(api.service, "stale")
    own, limit = "/recipes/stale", {"limit_scale": 0.9}
    assert api.admin.post(f"{own}/rollback?expected_version=3").json()["version"] == 2
    refused = [
        api.admin.post(f"{own}/rollback?expected_version=3"),
        api.admin.post(f"{own}/versions/1/activate?expected_version=0"),
        api.admin.post(f"{own}/versions/3/limit?expected_version=3", json=limit),
        api.admin.post(f"{own}/trainings?stored_images=true&expected_version=3"),
        api.admin.post(f"{own}/trainings?stored_images=true&create=true"),
    ]
    assert [each.status_code for each in refused] == [409] * 5
    assert refused[0].json()["data"] == {"active_version": 2}
    unmoved = api.admin.post(f"{own}/versions/2/limit", json={"limit_scale": 1})
    assert (unmoved.status_code, unmoved.json()["version"]) == (200, 2)
    recipe = api.admin.get(own).json()
    assert (recipe["active_version"], recipe["latest_version"]) == (2, 3)


def test_stored_images_are_trained_with_an_uploaded_onnx_network(api, add_recipe):
    onnx = pytest.importorskip("onnx")
    helper, floats = onnx.helper, onnx.TensorProto.FLOAT
    kernel = np.random.default_rng(0).normal(0, 0.1, (12, 3, 8, 8)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("Conv", ["image", "kernel"], ["features"], strides=[8, 8])],
        "own",
        [helper.make_tensor_value_info("image", floats, [1, 3, "h", "w"])],
        [helper.make_tensor_value_info("features", floats, None)],
        [onnx.numpy_helper.from_array(kernel, "kernel")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    add_recipe(api.service, "own")
    path = "/recipes/own/trainings?stored_images=true&method=deep&wait=120"
    job = api.admin.post(path, files={"weights": ("own.onnx", model.SerializeToString())}).json()
    report, said = job["result"]["report"], job["result"]["assessment"]
    assert (report["weights"], report["images"]) == ("own.onnx", 12)
    assert job["result"]["fitness"] in said["headline"]
    assert api.operator.get("/recipes/own/versions/2/self-test").content[:2] == b"\xff\xd8"
    assert api.operator.get("/recipes/own/versions/2/usual-image").content[1:4] == b"PNG"


def test_an_empty_upload_does_not_train_on_the_stored_images(api):
    assert api.admin.post("/recipes/part/trainings").status_code == 422
