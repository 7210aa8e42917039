import shutil
import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sparsight.models.errors import SparsightError, UsageError
from sparsight.models.settings import Settings, load_settings
from sparsight.models.store import database
from sparsight.models.store.database import Database
from sparsight.models.store.errors import OutageError
from sparsight.models.store.migrations import runner
from sparsight.models.store.migrations.runner import all_tables

from harness.processes import free_port

OPEN_ON_CUE = """
import psycopg, sparsight.models.store.migrations.runner
from sparsight.models.settings import load_settings
from sparsight.models.store.database import Database
print(flush=True)
input()
Database(load_settings())
"""


def test_processes_that_start_together_migrate_once_to_the_declared_tables(each_site):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-c", OPEN_ON_CUE]
    starters = [subprocess.Popen(command, env=each_site.environment, **pipes) for _ in range(3)]
    for starter in starters:
        starter.stdout.readline()
    for starter in starters:
        starter.stdin.write(b"\n")
        starter.stdin.flush()
    assert [(each.communicate()[1], each.returncode) for each in starters] == [(b"", 0)] * 3
    with each_site.service().database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), all_tables()) == []


def test_a_schema_from_a_later_release_is_left_alone(each_site):
    with each_site.service().database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SparsightError, match="upgrade Sparsight"):
        each_site.service()


def test_an_absent_server_is_an_outage_that_hides_the_password(tmp_path):
    url = f"postgresql://user:hunter2@127.0.0.1:{free_port()}/name"
    with pytest.raises(OutageError, match="unavailable") as caught:
        Database(Settings(home=tmp_path, database_url=url))
    assert "hunter2" not in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_damaged_file_is_an_outage_and_a_wrong_statement_is_not(service, tmp_path):
    with pytest.raises(sa.exc.OperationalError), service.database.read() as connection:
        connection.execute(sa.text("SELECT * FROM nothing"))
    (tmp_path / "sparsight.db").write_text("not a database" * 100)
    with pytest.raises(OutageError, match="not a database"):
        Database(Settings(home=tmp_path))


@pytest.mark.parametrize("url", ["mysql://host/name", "sqlite://", "no url"])
def test_other_databases_are_refused(tmp_path, url):
    with pytest.raises(UsageError, match="SPARSIGHT_DATABASE_URL must be"):
        Database(Settings(home=tmp_path, database_url=url))


@pytest.mark.parametrize(
    ("name", "value"),
    [("SPARSIGHT_CONCURRENCY", "many"), ("SPARSIGHT_BROKER_URL", "amqp://u:pw@h")],
)
def test_a_bad_setting_is_named_but_not_repeated(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=f"^{name}: ") as caught:
        load_settings()
    assert value not in str(caught.value)


def test_the_next_migration_holds_what_has_changed(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_FOLDER", shutil.copytree(runner._FOLDER, tmp_path / "copy"))
    assert runner.write_next_migration("Nothing") is None
    changed = sa.MetaData(naming_convention=all_tables().naming_convention)
    for table in all_tables().tables.values():
        table.to_metadata(changed)
    changed.tables["turns"].append_column(sa.Column("note", sa.Text))
    monkeypatch.setattr(runner, "all_tables", lambda: changed)
    path = runner.write_next_migration("Add a note")
    assert path.name == f"{int(database.SCHEMA_REVISION) + 1:04}_add_a_note.py"
    assert "add_column" in path.read_text()
    assert runner.write_next_migration("Nothing more") is None


def test_a_writer_that_falls_silent_blocks_no_other(postgres_server, tmp_path, monkeypatch):
    own = Database(Settings(home=tmp_path, database_url=postgres_server.new_database()))
    lock = sa.text("UPDATE alembic_version SET version_num = version_num")

    def fall_silent():
        with monkeypatch.context() as patch:
            patch.setattr(database, "_SILENT_WRITER_MS", 1000)
            with own.write() as silent:
                silent.execute(lock)
                patch.undo()
                with own.write() as other:
                    other.execute(sa.text("SET LOCAL lock_timeout = 20000"))
                    passed.append(other.execute(lock).rowcount)

    passed = []
    with pytest.raises(OutageError):
        fall_silent()
    own.close()
    assert passed == [1]


def test_settings_from_a_windows_file_lose_their_line_ends(monkeypatch, tmp_path):
    monkeypatch.setenv("SPARSIGHT_HOME", f"{tmp_path}\r")
    monkeypatch.setenv("SPARSIGHT_DATABASE_URL", "sqlite:///line.db \r")
    monkeypatch.setenv("SPARSIGHT_BROKER_URL", "\r")
    read = load_settings()
    assert (read.home, read.database_url, read.broker_url) == (tmp_path, "sqlite:///line.db", None)
