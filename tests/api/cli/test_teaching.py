"""`train --defects`, and what becomes of the defects afterwards. The images are simulated."""

import io
import shutil

import pytest
from sparsight.models.store.examples import Role, examples_of
from sparsight.models.store.files.references import References
from sparsight.models.store.recipes import get_version
from sparsight.workers import activation
from sparsight.workers.jobs.tuning.run import move_limit
from sparsight.workers.maintenance.recipes import delete_recipe
from sparsight.workers.maintenance.transfer import export_recipe, import_recipe


def examples(service, recipe="part"):
    return service.database.query(examples_of, service.database.query(get_version, recipe).id)


def test_taught_defects_are_kept_taught_again_and_guard_activation(
    cli, service, add_recipe, dataset
):
    add_recipe(service)
    count = len(list(dataset.glob("ground_truth/*/*")))
    first = cli("train", "part", "--defects", dataset, "--method", "sparse")
    assert f"Of {count} labelled defects" in first.out
    assert "good images of the labelled set (4) were not used" in first.err
    taught = examples(service)
    assert [(each.role, bool(each.mask_key)) for each in taught] == [(Role.DEFECT, True)] * count

    with pytest.raises(activation.EscapesError, match=r"passes labelled defects .*\.png"):
        move_limit(service, "part", 100)

    exported = io.BytesIO()
    export_recipe(service, service.database.query(get_version, "part"), exported)
    keys = {key for each in taught for key in each.keys}
    import_recipe(service, exported, name="copy")
    delete_recipe(service, "part")
    assert examples(service, "copy") == taught
    assert service.database.query(References().files, keys) == keys
    again = cli("train", "copy", "--method", "sparse", "--json").json
    assert again["report"]["teaching"]["defects"] == count
    anew = cli("train", "copy", "--fresh", "--method", "paper", "--no-activate", "--json").json
    assert anew["report"]["teaching"] is None


def test_a_set_that_cannot_teach_is_refused(cli, service, add_recipe, dataset, tmp_path):
    add_recipe(service)
    (tmp_path / "bad").mkdir()
    shutil.copy(next((dataset / "train/good").iterdir()), tmp_path / "bad")
    for folder, words in (
        (tmp_path / "bad", "is among the good images"),
        (tmp_path / "absent", "no such file or folder"),
        (dataset / "test/good", "nothing says which images are good"),
    ):
        refused = cli("train", "part", "--defects", folder)
        assert (refused.code, words in refused.err) == (2, True), refused.err
