"""What a kind of job is, and the table in which the queue looks one up."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from importlib import import_module
from typing import Any

from sqlalchemy import Connection

from ...models.errors import SparsightError
from ...models.store.jobs.records import Job, NewJob
from .attempt import Attempt


class Queue(StrEnum):
    """Workers drain these in alphabetical order."""

    INSPECT = "1-inspect"
    LEAD = "2-lead"
    """Long jobs, and the steps of jobs that fan out: ahead of the children that they make."""
    BATCH = "3-batch"
    """Children. Keep each short, since the next step of another job may wait for one."""


@dataclass(frozen=True)
class Done:
    """The job is finished. `result` is ready for JSON.

    `write` runs in the transaction that marks the job done, so its rows exist exactly once or
    not at all. If it returns anything but None, that becomes the result.
    """

    result: Any = None
    write: Callable[[Connection], Any] | None = None


@dataclass(frozen=True)
class FanOut:
    """Run these children, then call this job's `run` again, with `job.round` one higher.

    Attributes:
        memo: JSON-able state, handed back as `job.memo`.
        progress: the job's progress before and after the round; children fill the span.
        write: runs in the transaction that queues the children.
    """

    children: Sequence[NewJob]
    memo: Any = None
    stage: str | None = None
    progress: tuple[float, float] = (0.0, 1.0)
    write: Callable[[Connection], Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Kind:
    """How one kind of job runs.

    Attributes:
        run: does the work. It may run twice, so it writes SQL only through its outcome's
            `write`. A `SparsightError` fails the job with that message.
        tolerates_failures: let the next step see failed children. Otherwise the first one
            fails this job with its message and cancels the rest.
        time_limit_s: a job that runs longer is given up, and fails. Inspections take theirs from
            the settings.
        ended: called in the transaction that fails or cancels a job, with the message.
        reopened: called in the transaction that retries it.
    """

    run: Callable[[Attempt[Any]], Done | FanOut]
    queue: Queue
    tolerates_failures: bool = False
    time_limit_s: float | None = None
    ended: Callable[[Connection, Job, str], None] | None = None
    reopened: Callable[[Connection, Job], None] | None = None


class Kinds:
    """Kinds by name. `homes` gives each as `MODULE:ATTRIBUTE`, which is imported on first use."""

    def __init__(self, homes: Mapping[str, str], package: str) -> None:
        self.homes = dict(homes)
        self._package = package

    def __iter__(self) -> Iterator[str]:
        return iter(self.homes)

    def get(self, name: str) -> Kind:
        if name not in self.homes:
            raise SparsightError(f"this release has no job of the kind {name!r}: upgrade Sparsight")
        module, _, attribute = self.homes[name].partition(":")
        return getattr(import_module(module, self._package), attribute)

    def queues_of(self, jobs: Sequence[NewJob]) -> dict[str, str]:
        return {name: self.get(name).queue.value for name in {job.kind for job in jobs}}
