"""`sparsight backup` and `sparsight restore`."""

from pathlib import Path
from typing import Annotated

import typer

from ...models.errors import SparsightError
from ...workers.maintenance import backup as backups
from ..words import counted
from .arguments import AsJson
from .output import note, print_json, say
from .progress import progress_bar
from .session import open_service


def backup(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or an earlier one.")],
    as_json: AsJson = False,
) -> None:
    """Copy the database and the stored files into a folder, while the service runs.

    Each run adds a snapshot of the database, and only the files that are new.
    """
    with open_service() as service, progress_bar("Backing up") as report:
        summary = backups.back_up(service, folder, report)
    _finish("Backed up", "to", summary, as_json)


def restore(
    source: Annotated[
        Path, typer.Argument(metavar="BACKUP", help="A backup's folder, or one of its snapshots.")
    ],
    as_json: AsJson = False,
) -> None:
    """Bring a backup back, into an empty database. It never overwrites one that is in use.

    The database and the storage may be of another kind than those that were backed up.
    """
    with open_service() as service, progress_bar("Restoring") as report:
        summary = backups.restore(service, source, report)
    _finish("Restored", "from", summary, as_json)


def _finish(verb: str, preposition: str, summary: backups.BackupSummary, as_json: bool) -> None:
    if as_json:
        print_json(summary.to_json())
    else:
        what = f"{counted(summary.inspections, 'inspection')} and {counted(summary.files, 'file')}"
        say(f"{verb} {what} {preposition} {summary.snapshot}.")
    for key in summary.unusable[:20]:
        note(f"missing or damaged: {key}")
    if summary.unusable:
        raise SparsightError(f"{counted(len(summary.unusable), 'file')} could not be copied")
