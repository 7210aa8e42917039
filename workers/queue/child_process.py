"""What every process does that was started to run jobs, on the fleet and beside a server."""

import multiprocessing
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

_NICENESS = 10
"""A tenth of a contested core: enough to renew a lease, and to let go of the database's lock."""


def give_way() -> None:
    """Yield the processor to inspection, and be the first to go when memory runs out.

    Call it before starting threads: on Linux, each takes its priority from the one that starts it.
    """
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(_NICENESS)
    if sys.platform == "linux":
        with suppress(OSError):  # some sandboxes forbid it
            Path("/proc/self/oom_score_adj").write_text("1000")


def end_with_parent() -> None:
    """Or an orphan would go on with a job that has been given to another."""

    def watch() -> None:
        if (parent := multiprocessing.parent_process()) is not None:
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, name="parent's watch", daemon=True).start()
