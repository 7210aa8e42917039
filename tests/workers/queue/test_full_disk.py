"""Without room, a long job fails once and says why, and so does the database."""

import shutil
import sqlite3

import pytest
import sqlalchemy as sa
from sparsight.models import Detector
from sparsight.models.store.errors import DiskFullError
from sparsight.models.store.jobs.records import State, get_job


def leave_free(monkeypatch, free_bytes):
    usage = shutil.disk_usage("/")._replace(free=free_bytes)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)


@pytest.mark.parametrize("lacks", ["any room", "the reserve"])
def test_a_training_that_cannot_save_fails_and_can_be_retried(
    service, cli, dataset, monkeypatch, lacks
):
    save = Detector.save

    def without_room(detector, path):
        if lacks == "any room":
            raise OSError(28, "No space left on device")
        save(detector, path)
        leave_free(patch, 499 * 10**6)

    with monkeypatch.context() as patch:
        patch.setattr(Detector, "save", without_room)
        outcome = cli("train", "part", dataset / "train/good", "--method", "sparse")
    assert (outcome.code, "the disk is too full" in outcome.err) == (3, True)
    job = service.database.query(get_job, 1)
    assert (job.state, job.attempt) == (State.FAILED, 1)
    assert not list(service.settings.home.rglob("*.part"))
    assert cli("jobs", "retry", 1).code == 0
    assert service.database.query(get_job, 1).state == State.DONE


def test_an_io_error_on_a_full_disk_names_the_disk(service, monkeypatch):
    error = sqlite3.OperationalError("disk I/O error")
    error.sqlite_errorcode = sqlite3.SQLITE_IOERR_SHMSIZE
    leave_free(monkeypatch, 0)
    with pytest.raises(DiskFullError, match="is full"), service.database.read():
        raise sa.exc.OperationalError("SELECT 1", None, error)
