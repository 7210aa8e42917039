"""What both commands share: their arguments, the contenders' processes and Markdown tables."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from .contenders import Contender

_ROOT = Path(__file__).parents[2]
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# PyTorch frees and allocates its largest tensors at every step. Told to keep that memory, glibc
# spares it the page faults, but holds more than anomalib needs. Its caches of small blocks would
# keep the freed ones from merging, until memory ran out.
_KEEP_MEMORY = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(16 << 30),
    "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0",
}
_HUGE_PAGES = {"THP_MEM_ALLOC_ENABLE": "1"}
_QUIET = {"TQDM_DISABLE": "1", "PYTHONWARNINGS": "ignore"}


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--env", type=_absolute, required=True, help="anomalib's environment")
    parser.add_argument("--cache", type=_absolute, required=True, help="for models and results")
    parser.add_argument("datasets", type=_absolute, nargs="+", help="in the MVTec layout")
    return parser


def launch(
    contender: Contender,
    env: Path,
    module: str,
    *arguments: object,
    piped: bool = False,
    frugal: bool = False,
) -> subprocess.Popen[str]:
    """Start a module of this package. Unless `piped`, what it prints stays out of the tables.

    `frugal` sets anomalib's allocator for the least memory, in place of the least time.
    """
    python, settings = sys.executable, {}
    if contender.is_anomalib:
        python, settings = env / "bin" / "python", _HUGE_PAGES if frugal else _KEEP_MEMORY
    return subprocess.Popen(
        [python, "-m", f"{__package__}.{module}", *map(str, arguments)],
        cwd=_ROOT,
        env=os.environ | _ONE_THREAD | _QUIET | settings,
        stdin=subprocess.PIPE if piped else None,
        stdout=subprocess.PIPE if piped else sys.stderr,
        text=True,
    )


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"{title}\n")
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(row)} |")
    print()


def _absolute(path: str) -> Path:
    return Path(path).absolute()
