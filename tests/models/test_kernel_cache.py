"""Damage to the files of compiled kernels costs a compilation, and nothing else."""

import importlib.util
import sys
from pathlib import Path

import pytest
import sparsight.models  # noqa: F401  it installs the cache

SOURCE = "from numba import njit\n@njit(cache=True)\ndef twice(x):\n    return 2 * x\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """`start()` is the kernel as a new process would find it, after one call."""
    (tmp_path / "probe.py").write_text(SOURCE)

    def kernel():
        spec = importlib.util.spec_from_file_location(
            "sparsight.models.probe", tmp_path / "probe.py"
        )
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, spec.name, module)
        spec.loader.exec_module(module)
        assert module.twice(21) == 42
        return module.twice.stats

    return kernel


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:500] + bytes(1000) + data[1500:],
    ],
)
def test_a_damaged_file_is_compiled_again_once(start, damage):
    (file,) = Path(start().cache_path).glob("*.nb?")
    assert start().cache_hits
    file.write_bytes(damage(file.read_bytes()))
    assert not start().cache_hits
    assert start().cache_hits


def test_a_kernel_runs_though_the_disk_is_full(start, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert not list(Path(start().cache_path).glob("*.nb?"))
