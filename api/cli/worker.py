"""`sparsight worker`."""

import sys
from typing import Annotated

import typer

from ...models.errors import UsageError
from ...models.settings import load_settings
from ...workers.fleet.worker import run_worker
from ...workers.queue.kinds import Queue
from ..logs import configure_logs

_QUEUES = {queue.name.lower(): queue for queue in Queue}


def worker(
    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=1024,
            help="Inspections at once, and as many other jobs. Default: one per core.",
        ),
    ] = None,
    queues: Annotated[
        str, typer.Option(help="Which work to take: with `inspect` alone, it runs no other job.")
    ] = ",".join(_QUEUES),
) -> None:
    """Take jobs from the Redis at SPARSIGHT_BROKER_URL until stopped.

    On SIGTERM or Ctrl-C it takes no more, finishes its short jobs and hands back the long ones.
    """
    if sys.platform == "win32":
        raise UsageError(
            "`sparsight worker` needs Linux. On Windows, leave SPARSIGHT_BROKER_URL unset, and "
            "`serve` and `watch` inspect by themselves"
        )
    names = {name.strip() for name in queues.split(",")}
    if not names <= _QUEUES.keys():
        raise UsageError(f"--queues takes any of {', '.join(_QUEUES)}, not {queues!r}")
    settings = load_settings()
    chosen = sorted(_QUEUES[name] for name in names)
    slots = concurrency or settings.concurrency
    raise typer.Exit(
        run_worker(settings, concurrency=slots, queues=chosen, configure_logs=configure_logs)
    )
