"""Run one command, and turn however it ends into a line of text and an exit code."""

import gc
import io
import os
import signal
import sys
import threading
import traceback
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from typer import Abort

from ...models.errors import SparsightError, UsageError
from ...models.store.audit.actors import acting_as, local_actor
from .commands import build_app
from .output import Exit, note


def run(arguments: Sequence[str]) -> int:
    """Carry out `sparsight ARGUMENTS` in this process, and return its exit code."""
    try:
        # Every command takes `--why`, wherever it stands.
        shared = ArgumentParser("sparsight", add_help=False, allow_abbrev=False)
        shared.add_argument("--why")
        given, rest = shared.parse_known_args(arguments)
        with acting_as(local_actor("command", given.why)):
            build_app(rest)(rest, prog_name="sparsight")
    except SystemExit as stop:
        # Typer ends both of these with 1, which here would mean a reject.
        if isinstance(stop.__context__, Abort):
            return Exit.FAILED
        if isinstance(stop.__context__, BrokenPipeError):
            return Exit.BROKEN_PIPE
        return stop.code if isinstance(stop.code, int) else Exit.FAILED if stop.code else Exit.OK
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except SparsightError as error:
        note(f"error: {error}")
        return Exit.USAGE if isinstance(error, UsageError) else Exit.FAILED
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return Exit.FAILED
    except Exception:
        traceback.print_exc()
        return Exit.FAILED
    return Exit.OK


def main() -> NoReturn:
    """The program's entry point."""
    # Importing makes a million objects that stay, which the default would search again and again.
    gc.set_threshold(20_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Unwind, so that running jobs are handed back at once and no part file is left.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    code = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    if sum(not thread.daemon for thread in threading.enumerate()) > 1:
        # All is committed by now. Python's own exit would wait for a cancelled job's thread.
        os._exit(code)
    gc.freeze()  # or exiting searches every object several times, for a quarter of a second
    sys.exit(code)
