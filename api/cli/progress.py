"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from .output import note, safe

_LOG_EVERY_S = 5.0


class Report(Protocol):
    def __call__(self, fraction: float, stage: str | None = None) -> None: ...


@contextmanager
def progress_bar(title: str) -> Iterator[Report]:
    """Yields `report(fraction, stage=None)`. Lines printed meanwhile appear above the bar."""
    if not sys.stderr.isatty():
        yield _logger(title)
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[stage]}", markup=False),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task(safe(title), total=1.0, stage="")

    def report(fraction: float, stage: str | None = None) -> None:
        bar.update(task, completed=fraction, stage=safe(stage or ""))

    with bar:
        yield report


def _logger(title: str) -> Report:
    due_s, last = time.monotonic() + _LOG_EVERY_S, ""

    def report(fraction: float, stage: str | None = None) -> None:
        nonlocal due_s, last
        line = f"{title}: {fraction:.0%}{f', {stage}' if stage else ''}"
        if time.monotonic() >= due_s and line != last and (stage or fraction < 1):
            note(line)
            due_s, last = time.monotonic() + _LOG_EVERY_S, line

    return report
