"""What a kind of job is, and the list of them. A new kind is a module and one line in `KINDS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..models.errors import SparsightError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from ..models.store.jobs import Job, NewJob
    from .attempt import Attempt

KINDS = {
    "inspect": ".inspection:INSPECT",
    "train": ".training:TRAIN",
    "evaluate": ".evaluation:EVALUATE",
    "measure": ".evaluation:MEASURE",
    "tune": ".tuning:TUNE",
    "score": ".tuning_tasks:SCORE",
    "judge": ".tuning_tasks:JUDGE",
    "learn-types": ".defect_types:LEARN_TYPES",
    "cut-crops": ".defect_types:CUT_CROPS",
    "classify": ".defect_types:CLASSIFY",
    "synthesize": ".synthesis:SYNTHESIZE",
    "synthesize-pair": ".synthesis:SYNTHESIZE_PAIR",
    "improve": ".improvement:IMPROVE",
    "compare": ".replay:COMPARE",
    "replay": ".replay:REPLAY",
}
"""Each kind's name, and the module and attribute of its `Kind`. Imported on first use."""


class Queue(StrEnum):
    """Workers drain these in alphabetical order."""

    INSPECT = "1-inspect"
    LEAD = "2-lead"
    """Long jobs, and the steps of jobs that fan out: ahead of the children that they make."""
    BATCH = "3-batch"
    """Children. Keep each short, since an inspection may have to wait for one."""


@dataclass(frozen=True)
class Done:
    """The job is finished. `result` is ready for JSON.

    `write` runs in the transaction that marks the job done, so its rows exist exactly once or
    not at all. If it returns anything but None, that becomes the result.
    """

    result: Any = None
    write: "Callable[[Connection], Any] | None" = None


@dataclass(frozen=True)
class FanOut:
    """Run these children, then call this job's `run` again, with `job.round` one higher.

    Attributes:
        memo: JSON-able state, handed back as `job.memo`.
        progress: the job's progress before and after the round; children fill the span.
        write: runs in the transaction that queues the children.
    """

    children: "Sequence[NewJob]"
    memo: Any = None
    stage: str | None = None
    progress: tuple[float, float] = (0.0, 1.0)
    write: "Callable[[Connection], Any] | None" = None


@dataclass(frozen=True, kw_only=True)
class Kind:
    """How one kind of job runs.

    Attributes:
        run: does the work. It may run twice, so it writes SQL only through its outcome's
            `write`. A `SparsightError` fails the job with that message.
        tolerates_failures: let the next step see failed children. Otherwise the first one
            fails this job with its message and cancels the rest.
        time_limit_s: on the fleet, a job that runs longer is killed and counts as a crash.
        ended: called in the transaction that fails or cancels a job, with the message.
        reopened: called in the transaction that retries it.
    """

    run: "Callable[[Attempt], Done | FanOut]"
    queue: Queue
    tolerates_failures: bool = False
    time_limit_s: float | None = None
    ended: "Callable[[Connection, Job, str], None] | None" = None
    reopened: "Callable[[Connection, Job], None] | None" = None


def get_kind(name: str) -> Kind:
    if name not in KINDS:
        raise SparsightError(f"this release has no job of the kind {name!r}: upgrade Sparsight")
    module, _, attribute = KINDS[name].partition(":")
    return getattr(import_module(module, __package__), attribute)


def queues_of(jobs: "Sequence[NewJob]") -> dict[str, str]:
    return {name: get_kind(name).queue.value for name in {job.kind for job in jobs}}
