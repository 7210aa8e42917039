"""When a line needs someone: its images stop coming, or stop being inspected."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

STALL_S = 20
BEHIND_S = 60
LEAST_QUIET_S = 20
MOST_QUIET_S = 900
ERRORS_IN_A_ROW = 3
ARRIVALS = 1000
"""The latest images from which a line's rhythm is read."""
SILENCE_ADVICE = "If the line is running, check the camera and its connection."
_USUAL_GAPS = 5
_STARTING_S = 90
"""A line that has run for less may not have shown its pauses yet, so one this long is allowed."""


@dataclass(frozen=True)
class Alarm:
    title: str
    advice: str
    stops: bool = True
    """Whether parts now go by uninspected, as opposed to a warning."""


@dataclass(frozen=True, kw_only=True)
class LineState:
    arrivals_s: Sequence[float]
    """How long ago each of the latest images came, newest first."""
    finished_s: float | None
    """How long ago the last verdict was given."""
    waiting: int
    oldest_s: float
    workers: int
    errors: Sequence[str | None]
    """Of the latest finished images, newest first; None for one that was inspected."""


def line_alarms(line: LineState, *, quiet_s: float | None = None) -> list[Alarm]:
    """Worst first. Without `quiet_s`, a silence is judged by the line's own rhythm."""
    alarms = []
    idle = line.finished_s is None or line.finished_s > STALL_S
    if not line.workers:
        advice = "No worker is running. Start `sparsight worker`; images that wait are kept."
        alarms.append(Alarm("Images are not being inspected", advice))
    elif line.oldest_s > STALL_S and idle:
        advice = (
            f"{line.waiting:,} waiting, the oldest for {duration(line.oldest_s)}. Check the "
            "workers and the broker, and look under Jobs for a long job that holds them."
        )
        alarms.append(Alarm("Images are not being inspected", advice))
    alarms += error_alarms(line.errors)
    if is_silent(line.arrivals_s, quiet_s=quiet_s):
        alarms.append(Alarm(f"No image for {duration(line.arrivals_s[0])}", SILENCE_ADVICE))
    if line.oldest_s > BEHIND_S and not idle:
        advice = f"The oldest image has waited {duration(line.oldest_s)}. Add workers."
        alarms.append(Alarm("Inspection is falling behind", advice, stops=False))
    return alarms


def error_alarms(errors: Sequence[str | None]) -> list[Alarm]:
    """`errors` is as in `LineState`."""
    latest = errors[:ERRORS_IN_A_ROW]
    if len(latest) == ERRORS_IN_A_ROW and all(latest):
        return [Alarm("Images cannot be inspected", f"The last one: {latest[0]}")]
    return []


def is_silent(arrivals_s: Sequence[float], *, quiet_s: float | None) -> bool:
    """`arrivals_s` is as in `LineState`."""
    return bool(arrivals_s) and arrivals_s[0] > (quiet_s or usual_quiet_s(arrivals_s))


def frozen_alarm(line: str, camera: str, repeats: int) -> Alarm:
    """`line` or `camera` may be empty."""
    which = f"Camera {camera}" if camera else "The camera"
    where = f" on line {line}" if line else ""
    advice = (
        f"It has sent one picture for {repeats + 1:,} parts, and all but the first ended as "
        "errors. Check the camera and its trigger."
    )
    return Alarm(f"{which}{where} is frozen", advice)


def usual_quiet_s(arrivals_s: Sequence[float]) -> float:
    """Several times a long gap of this line, or twice the pause between its trays."""
    gaps = [older - newer for newer, older in pairwise(arrivals_s)]
    if not gaps:
        return MOST_QUIET_S
    # Not the longest: that may be the last stoppage.
    long_gap = sorted(gaps)[(len(gaps) - 1) * 97 // 100]
    run_s = sum(takewhile(lambda gap: gap < MOST_QUIET_S, gaps))
    least_s = _STARTING_S if run_s < _STARTING_S and len(arrivals_s) < ARRIVALS else LEAST_QUIET_S
    return min(max(_USUAL_GAPS * long_gap, 2 * _pause_s(gaps), least_s), MOST_QUIET_S)


def _pause_s(gaps: Sequence[float]) -> float:
    """The longest pause that keeps coming back, or 0. `gaps` are newest first."""
    for pause_s in sorted((g for g in gaps if LEAST_QUIET_S / 2 < g < MOST_QUIET_S), reverse=True):
        alike = [at for at, gap in enumerate(gaps) if pause_s / 1.5 <= gap <= pause_s]
        # Two stoppages may be alike by chance. A rhythm's next pause is not long overdue.
        if len(alike) > 1 and alike[0] <= 1.5 * (alike[1] - alike[0]):
            return pause_s
    return 0.0


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.{2 if 0 < seconds < 1 else 0}f} s"
