import io
import uuid
from pathlib import Path

import pytest
from sparsight.models.errors import SparsightError, UsageError
from sparsight.models.settings import Settings
from sparsight.models.store.errors import DamagedFileError, NotFoundError, OutageError
from sparsight.models.store.files.storage import Storage


def in_memory(home):
    return Storage(Settings(home=home, storage_url=f"memory://{uuid.uuid4().hex}"))


@pytest.fixture(params=["local", "remote"])
def storage(request, tmp_path):
    return Storage(Settings(home=tmp_path)) if request.param == "local" else in_memory(tmp_path)


def test_files_are_named_by_their_content(storage):
    key = storage.put(b"one", "models")
    assert storage.put_saved(lambda path: path.write_bytes(b"one")) == key
    assert storage.put(b"two", "models") != key
    assert storage.get(key) == storage.local_path(key).read_bytes() == b"one"


def test_a_key_is_never_a_path(storage):
    with pytest.raises(UsageError, match="not the key"):
        storage.get("images/../../sparsight.db")
    for read in (storage.get, storage.local_path):
        with pytest.raises(NotFoundError):
            read(f"images/00/{'0' * 64}")


def test_a_failed_write_is_an_outage_and_leaves_nothing(storage, tmp_path):
    def fill_the_disk(path):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    with pytest.raises(OutageError, match="No space left"):
        storage.put_saved(fill_the_disk)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_damaged_download_is_not_cached(tmp_path):
    storage = in_memory(tmp_path)
    key = storage.put(b"model")
    storage.remote.pipe_file(storage.address(key), b"mod")
    with pytest.raises(SparsightError, match="damaged"):
        storage.local_path(key)
    assert not list((tmp_path / "cache").iterdir())


def test_a_share_that_is_not_mounted_is_an_outage_and_no_missing_file(tmp_path):
    share = tmp_path / "share"
    storage = Storage(Settings(home=tmp_path / "home", storage_url=str(share)))
    key = storage.put(b"image")
    with pytest.raises(NotFoundError):
        storage.get(f"images/00/{'0' * 64}")
    share.rename(tmp_path / "away")
    share.mkdir()
    with pytest.raises(OutageError, match="not be mounted"):
        storage.get(key)


@pytest.mark.parametrize("left", [b"", b"mod", b"modem", b"model\0"])
def test_every_way_to_read_refuses_damage_and_storing_again_repairs_it(storage, left):
    def save():
        return storage.put_saved(lambda path: path.write_bytes(b"model"))

    key = save()
    for repair in (save, lambda: storage.put(b"model", "models")):
        storage.local_path(key).write_bytes(left)
        if storage.remote is not None:
            assert storage.local_path(key).read_bytes() == b"model"  # fetched again
            storage.local_path(key).unlink()
            storage.remote.pipe_file(storage.address(key), left)
        for read in (storage.get, storage.local_path, lambda k: storage.copy_to(k, io.BytesIO())):
            with pytest.raises(DamagedFileError):
                read(key)
        assert repair() == key
        assert storage.get(key) == Path(storage.local_path(key)).read_bytes() == b"model"
