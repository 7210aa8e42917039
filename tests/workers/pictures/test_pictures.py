import os
from dataclasses import replace

import pytest
from sparsight.models.store.errors import NotFoundError
from sparsight.workers.ingest.file_stream import inspect_files
from sparsight.workers.pictures import inspections as pictures
from sparsight.workers.pictures.cache import PictureCache
from sparsight.workers.pictures.inspections import PictureKind, Pictures


def test_each_image_is_decoded_and_inspected_once(service, add_recipe, dataset, monkeypatch):
    paths = sorted(dataset.glob("test/*/*.png"))
    result = max(inspect_files(service, add_recipe(service), paths), key=lambda each: each.score)
    calls = []
    for name in ("load_image", "examine"):
        real = getattr(pictures, name)
        monkeypatch.setattr(pictures, name, lambda *a, n=name, f=real: calls.append(n) or f(*a))
    for drawer in (Pictures(service), Pictures(service)):
        drawer.of(result, PictureKind.THUMBNAIL), drawer.crop(result, 0)
        assert calls == ["load_image"]
    for drawer in (Pictures(service), Pictures(service)):
        for kind in (PictureKind.OVERLAY, PictureKind.HEAT, PictureKind.RECONSTRUCTION):
            drawer.of(result, kind)
        assert calls == ["load_image", "examine"]
    with pytest.raises(NotFoundError, match="not kept"):
        drawer.of(replace(result, image_key=None), PictureKind.THUMBNAIL)


def test_the_cache_drops_what_was_used_least_recently(tmp_path):
    cache = PictureCache(tmp_path, max_bytes=1000)
    for name in "abc":
        cache.put(name, name.encode() * 300)
    for path in tmp_path.iterdir():
        os.utime(path, (ord(path.read_text()[0]),) * 2)
    cache.get("a")
    cache.put("d", b"d" * 300)
    assert [name for name in "abcd" if cache.get(name)] == ["a", "c", "d"]
