import io
import json
import zipfile
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sparsight.models.errors import ArchiveError
from sparsight.models.store.learning.defect_types import get_type_set
from sparsight.models.store.recipes import add_version, get_version, list_recipes, training_images
from sparsight.workers.maintenance.transfer import export_recipe, import_recipe

from harness.inspecting import inspect
from harness.site import Site


@pytest.fixture
def other(tmp_path):
    with Site(tmp_path / "other", concurrency=1) as site:
        yield site


@pytest.fixture
def exported(service, add_recipe):
    file = io.BytesIO()
    export_recipe(service, add_recipe(service), file, images=False)
    return file.getvalue()


def verdicts(service, dataset):
    results = inspect(service, sorted(dataset.glob("test/*/*.png")))
    return [(each.verdict, each.score, each.regions) for each in results]


def test_a_recipe_inspects_alike_elsewhere(service, other, add_recipe, dataset, cli, tmp_path):
    first = add_recipe(service)
    with service.database.write() as connection:
        moved = replace(first.contents, limit_scale=1.3)
        add_version(connection, "part", moved, note="limit", parent=first, activate=True)
    file = tmp_path / "part.sparsight"
    assert cli("export", "part", file).code == 0
    assert cli("export", "part", file).code == 2

    assert cli("import", file, "--json", on=other).json["active"]
    there = other.service()
    assert verdicts(there, dataset) == verdicts(service, dataset)
    with there.database.read() as connection:
        images = training_images(connection, get_version(connection, "part").id)
    originals = sorted((dataset / "train/good").iterdir())
    assert [there.storage.get(each.key) for each in images] == [p.read_bytes() for p in originals]

    assert not cli("import", file, "--json", on=other).json["active"]
    assert cli("import", file, "--activate", "--json", on=other).json["active"]
    assert cli("import", file, "--name", "lid", "--json", on=other).json["version"] == 1


@pytest.mark.parametrize("images", ["--images", "--no-images"])
def test_defect_types_come_along(service, other, add_recipe, dataset, cli, tmp_path, images):
    add_recipe(service)
    assert cli("learn-types", "part", dataset).code == 0
    assert cli("export", "part", tmp_path / "typed", images).code == 0
    assert cli("import", tmp_path / "typed", on=other).code == 0
    there = other.service()
    assert verdicts(there, dataset) == verdicts(service, dataset)
    with there.database.read() as connection:
        assert len(get_type_set(connection, get_version(connection, "part")).types) > 1
    assert cli("export", "part", tmp_path / "again", on=other).code == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format=99), "later release"),
        (lambda m: m.update(images=3), "images"),
        (lambda m: m["contents"].update(limit_scale=0), "its limit is 0"),
        (lambda m: m["contents"].update(detector_key=None), "no model"),
        (lambda m: m["contents"].update(detector_key="../sparsight.db"), "checksum"),
    ],
)
def test_a_wrong_manifest_adds_nothing(exported, other, change, message):
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(exported)) as old, zipfile.ZipFile(changed, "w") as new:
        manifest = json.loads(old.read("recipe.json"))
        change(manifest)
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "recipe.json" else old.read(name))
    service = other.service()
    with pytest.raises(ArchiveError, match=message):
        import_recipe(service, changed)
    with service.database.read() as connection:
        assert list_recipes(connection) == []


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(position=st.integers(-260, 200), cut=st.booleans())
def test_a_damaged_file_is_refused_or_unharmed(exported, service, detector, position, cut):
    data = bytearray(exported)
    data[position] ^= 0x55
    try:
        version = import_recipe(service, io.BytesIO(data[:position] if cut else data))
    except ArchiveError:
        return
    with service.database.read() as connection:
        original = get_version(connection, "part", 1)
    original.contents.report["choice"] = detector.report.choice  # an import reads the model's own
    assert version.contents == original.contents
