"""What an installed Sparsight holds, and what its commands load."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from sparsight.api.cli.commands import COMMANDS

ROOT = Path(__file__).parents[1]
PACKAGES = ("api", "models", "workers")


def test_the_wheel_holds_every_source_file_under_sparsight(tmp_path):
    source = tmp_path / "source"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    files = [path for name in PACKAGES for path in (source / name).rglob("*") if path.is_file()]
    expected = {f"sparsight/{path.relative_to(source).as_posix()}" for path in files}
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run([*build, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == expected
    assert "sparsight/models/store/migrations/versions/0001_schema.py" in held


@pytest.mark.parametrize("name", [row[0] for rows in COMMANDS.values() for row in rows])
def test_every_command_has_help_that_fits_a_narrow_terminal(cli, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    outcome = cli(name, "--help")
    assert outcome.code == 0, outcome.err
    assert "Usage:" in outcome.out
    assert "…" not in outcome.out


@pytest.mark.parametrize(
    ("arguments", "spared"),
    [
        (["--help"], {"numpy", "sqlalchemy", "pydantic", "celery"}),
        (["recipes"], {"numpy", "celery"}),
        (["jobs"], {"numpy", "celery"}),
    ],
)
def test_light_commands_load_no_heavy_library(site, arguments, spared):
    code = "import sys, sparsight.api.cli as c; assert not c.run(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", code, *arguments]
    loaded = subprocess.check_output(command, env=site.environment, text=True).split()
    assert "typer" in loaded
    assert not spared.intersection(loaded)


def test_a_user_without_a_home_keeps_the_libraries_caches_in_sparsights(site, tmp_path):
    code = (
        "import sparsight.models.detection.regions.labelling, matplotlib, numba\n"
        "print(numba.config.CACHE_DIR); print(matplotlib.get_cachedir())"
    )
    own = {"HOME": str(tmp_path / "absent"), "PATH": os.environ["PATH"], **site.variables}
    folders = subprocess.check_output([sys.executable, "-c", code], env=own, text=True)
    assert [Path(line).parent for line in folders.splitlines()] == [Path(own["SPARSIGHT_HOME"])] * 2
