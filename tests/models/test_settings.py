"""Addresses that cannot work are refused by name, before anything is stored."""

from pathlib import Path, PurePosixPath, PureWindowsPath
from types import SimpleNamespace

import psutil
import psycopg
import pytest
from sparsight.models.settings import Settings
from sparsight.models.store.local_disk import is_on_share


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("broker_url", "redis://127.0.0.1:1/0?socket_timeout=5", "remove the options"),
        ("broker_url", "redis://127.0.0.1:1/0?ssl_ca_certs=a", "remove the options"),
        ("broker_url", "redis://127.0.0.1:1/jobs", "must be like"),
        ("storage_url", "file://nas/share", "names another computer"),
        ("storage_url", "file:share", "must be like"),
    ],
)
def test_a_wrong_address_is_refused(site, cli, name, value, cause):
    site.values[name] = value
    outcome = cli("recipes")
    assert outcome.code == 2
    assert f"SPARSIGHT_{name.upper()}" in outcome.err
    assert cause in outcome.err


def test_a_file_url_is_decoded_and_a_plain_path_is_not(tmp_path):
    folder = tmp_path / "line 1 #ä"
    for url in (folder.as_uri(), folder.as_uri().replace("//", "//localhost", 1)):
        assert Settings(storage_url=url).storage_folder == folder
    assert Settings(storage_url="/a%20b").storage_folder == Path("/a%20b")
    (tmp_path / "line%202/models").mkdir(parents=True)
    with pytest.raises(ValueError, match="the files are in"):
        Settings(storage_url=f"file://{tmp_path}/line%202")


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "WIN1252"])
def test_postgresql_holds_any_text_or_is_refused(site, cli, postgres_server, add_recipe, encoding):
    url = postgres_server.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        name = url.rpartition("/")[2]
        connection.execute(f"CREATE DATABASE {name}_2 ENCODING '{encoding}' TEMPLATE template0")
    site.values["database_url"] = f"{url}_2"
    if encoding == "WIN1252":
        outcome = cli("recipes")
        assert (outcome.code, "has the encoding WIN1252" in outcome.err) == (2, True)
    else:
        add_recipe(site.service(), "部品 α")
        assert cli("recipes", "--json").json["recipes"][0]["recipe"] == "部品 α"


def test_sqlite_on_a_share_is_refused(site, cli, monkeypatch):
    table = {"/": "ext4", str(site.folder): "cifs", str(site.folder / "local"): "xfs"}
    mounts = [SimpleNamespace(mountpoint=place, fstype=kind) for place, kind in table.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    outcome = cli("recipes")
    assert (outcome.code, "network share" in outcome.err) == (2, True)
    assert not list(site.folder.rglob("*.db"))
    assert not is_on_share(PurePosixPath(site.folder, "local/a.db"))
    assert is_on_share(PureWindowsPath(r"\\nas\quality\a.db"))
    assert not is_on_share(PureWindowsPath(r"D:\a.db"))
