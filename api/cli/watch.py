"""`sparsight watch`."""

import logging
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ...models.detection.records import Verdict
from ...models.errors import UsageError
from ...models.store.inspections.recording import VIEWS_WITHIN_S, Origin, checked_views
from ...workers.maintenance.background import background
from ...workers.outputs.courier import deliver_due
from ...workers.queue.control import resume_jobs
from ...workers.queue.waiting import wait_for_job
from ..hot_folder.settling import Timing
from ..hot_folder.taking import WatchedFolder
from ..hot_folder.watcher import Watcher
from ..logs import JsonFormatter
from ..words import counted
from .arguments import AsJson, RecipeName
from .inspect import exit_code, print_result
from .output import Exit, note
from .session import obstacle_notice, open_service

_MAX_WAIT_S = 86_400


def watch(
    recipe: RecipeName,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Searched with its subfolders.")],
    part_id: Annotated[
        str | None,
        typer.Option(
            "--part-id-pattern",
            metavar="REGEX",
            help="Take the part id from each file's path: the first group, or the whole match.",
        ),
    ] = None,
    lot: Annotated[str | None, typer.Option(help="Stored with each result.")] = None,
    line: Annotated[str | None, typer.Option(help="Stored with each result.")] = None,
    camera: Annotated[str | None, typer.Option(help="Stored with each result.")] = None,
    views: Annotated[
        str | None,
        typer.Option(metavar="top,side", help="All the cameras that must see each part."),
    ] = None,
    views_within: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long a part's views may take to come.")
    ] = VIEWS_WITHIN_S,
    settle: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="How long a file must stay unchanged. Default: 0.1 for PNG and JPEG, else 0.25.",
        ),
    ] = None,
    patience: Annotated[
        float,
        typer.Option(metavar="SECONDS", help="How long a half-written file may stall."),
    ] = Timing.patience_s,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete each file once its copy is safely stored.")
    ] = False,
    skip_existing: Annotated[
        bool,
        typer.Option("--skip-existing", help="Never inspect the files that are there already."),
    ] = False,
    once: Annotated[
        bool, typer.Option("--once", help="Take what is new, and exit as `inspect` does.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Inspect each image that arrives in a folder, once, with the recipe's active version.

    It remembers what it has taken, so after a restart it goes on with the files that are new.
    """
    times = {"--settle": settle, "--patience": patience, "--views-within": views_within}
    for option, seconds in times.items():
        if seconds is not None and not 0 <= seconds <= _MAX_WAIT_S:
            raise UsageError(f"{option} runs from 0 to {_MAX_WAIT_S} seconds, not {seconds}")
    waits = {} if settle is None else {"ended_s": settle, "whole_s": settle}
    origin = Origin(lot=lot, line=line, camera=camera)
    source = WatchedFolder(
        recipe=recipe,
        folder=folder.resolve(),
        origin=origin,
        part_id=_pattern(part_id),
        views=checked_views(views, camera=origin.camera, has_part_id=part_id is not None),
        views_within_s=views_within,
    )
    verdicts: Counter[Verdict | None] = Counter()
    with logging_to_notes(), open_service(adopts=True) as service:
        service.runs_a_line = True
        timing = Timing(patience_s=patience, **waits)
        watcher = Watcher(service, source, timing, delete=delete, skip_existing=skip_existing)
        with background(service), closing(watcher.follow(once=once)) as results:
            if once:
                for job_id in resume_jobs(service):
                    wait_for_job(service, job_id)
            service.start()
            waiting = counted(len(watcher.arrivals), "file")
            note(f"Watching {source.folder} with {recipe}; {waiting} to take.")
            explain = obstacle_notice(service)
            for result in results:
                if result is not None:
                    verdicts[result.verdict] += 1
                    print_result(result, as_json=as_json)
                elif watcher.accepted:
                    explain(watcher.accepted[0])
        deliver_due(service)
    raise typer.Exit(Exit.FAILED if watcher.unlisted else exit_code(verdicts))


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(self.format(record))


@contextmanager
def logging_to_notes() -> Iterator[None]:
    """Plain lines for a person, and the same JSON as `serve` writes for a log."""
    handler, logger = _Notes(), logging.getLogger("sparsight")
    if not sys.stderr.isatty():
        handler.setFormatter(JsonFormatter())
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _pattern(text: str | None) -> re.Pattern[str] | None:
    try:
        return None if text is None else re.compile(text)
    except (re.error, OverflowError) as error:
        raise UsageError(f"--part-id-pattern is not a regular expression: {error}") from None
