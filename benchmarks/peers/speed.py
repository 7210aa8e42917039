"""Latency and throughput of every contender on two cores, from the models that `accuracy` left.

    python -m benchmarks.peers.speed --env ENV --cache CACHE DATASET

It runs on the simulated 5-megapixel frames and on DATASET, the first set that `accuracy` was
given. Each contender is tried as one process with two threads and as two processes with one.
"""

import json
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from .contenders import CONTENDERS, PRECISIONS, Contender
from .launching import argument_parser, launch, print_table
from .spots import spot_sets

Process = subprocess.Popen[str]


@dataclass(frozen=True)
class Timing:
    contender: Contender
    precision: str
    """Of an anomalib model on OpenVINO; empty on PyTorch."""
    latency_ms: float
    cpu_ms: float
    threads: int
    """Of each process, in the arrangement with the higher throughput."""
    per_s: dict[str, float]
    """Throughput by job: see `Stream.load`."""
    memory_mb: float
    facts: dict[str, float]

    @property
    def title(self) -> str:
        runtime = f"OpenVINO {self.precision}" if self.precision else "PyTorch"
        return self.contender.title + f", {runtime}" * self.contender.is_anomalib


def ask(processes: Sequence[Process], *command: object) -> list[dict[str, float]]:
    """Give all of them one command at the same moment, and wait for their answers."""
    for process in processes:
        print(json.dumps(command), file=process.stdin, flush=True)
    lines = [process.stdout and process.stdout.readline() for process in processes]
    if not all(lines):
        raise SystemExit("a contender failed; has `accuracy` trained it on this set?")
    return [json.loads(line or "") for line in lines]


def time_on(
    dataset: Path, contender: Contender, precision: str, pair: Sequence[Process], seconds: float
) -> Timing:
    jobs = [
        "file",
        *["shrunk"] * bool(precision),
        *["reading"] * (contender.name == "sparse"),
    ]

    def rate(processes: Sequence[Process], job: str) -> float:
        return sum(answer["per_s"] for answer in ask(processes, "run", job, seconds))

    facts = ask(pair, "load", str(dataset), 1)[0]
    streams = ask(pair, "run", "decoded", seconds)
    per_s = {"decoded": sum(each["per_s"] for each in streams)}
    per_s |= {job: rate(pair, job) for job in jobs}
    ask(pair[:1], "load", str(dataset), 2)
    [alone] = ask(pair[:1], "run", "decoded", seconds)
    threaded = alone["per_s"] > per_s["decoded"]
    if threaded:
        per_s["decoded"] = alone["per_s"]
        per_s |= {job: max(per_s[job], rate(pair[:1], job)) for job in jobs}
    return Timing(
        contender,
        precision,
        latency_ms=min(each["median_ms"] for each in (alone, *streams)),
        cpu_ms=fmean(each["cpu_ms"] for each in streams),
        threads=2 if threaded else 1,
        per_s=per_s,
        memory_mb=streams[1]["memory_mb"],
        facts=facts,
    )


def print_timings(heading: str, timings: Sequence[Timing], *, with_memory: bool) -> None:
    header = ["", "Latency, ms", "CPU ms", "Images/s, decoded", "Images/s, from file", "Best as"]
    rows = [
        [
            each.title,
            f"{each.latency_ms:,.1f}",
            f"{each.cpu_ms:,.1f}",
            f"{each.per_s['decoded']:.1f}",
            f"{each.per_s['file']:.1f}",
            "2 threads" if each.threads == 2 else "2 streams",
            *[f"{each.memory_mb:,.0f}"] * with_memory,
        ]
        for each in timings
    ]
    print_table(heading, header + ["Memory, MB"] * with_memory, rows)


def ratios(timings: Sequence[Timing]) -> dict[str, str]:
    """Those whose contenders were run. Each cell has one ratio for each of `PRECISIONS`."""
    named = {each.contender.name: each for each in timings}
    peers = [each for each in timings if each.precision]
    found = {}
    for ours, rivals, who in (
        ("sparse", peers, "anomalib's fastest"),
        ("deep", [p for p in peers if p.contender.name == "patchcore-wrn50"], "PatchCore WRN-50"),
    ):
        for own_job, job, how in (
            ("decoded", "decoded", "from the same decoded images"),
            ("decoded", "shrunk", "which is handed 256×256 images"),
            ("file", "file", "from file to verdict"),
        ):
            if ours in named and rivals:
                rates = (max(r.per_s[job] for r in rivals if r.precision == p) for p in PRECISIONS)
                cells = (f"{named[ours].per_s[own_job] / rate:.1f}×" for rate in rates)
                found[f"`{ours}` over {who}, {how}"] = " / ".join(cells)
    if sparse := named.get("sparse"):
        found["Merely reading the image and its active atoms, over `sparse`"] = (
            "{:.0f}× ({atoms:.0f} atoms, {read_mb:.0f} MB)"
        ).format(sparse.per_s["reading"] / sparse.per_s["decoded"], **sparse.facts)
    return found


def main() -> None:
    timed = [name for name, each in CONTENDERS.items() if each.timed]
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=timed, default=timed, metavar="NAME")
    parser.add_argument("--no-pytorch", action="store_true", help="it takes half of the time")
    parser.add_argument("--seconds", type=float, default=0.6, help="for each measurement")
    arguments = parser.parse_args()
    datasets = [spot_sets(arguments.cache)[0], arguments.datasets[0]]
    precisions = PRECISIONS if arguments.no_pytorch else ("", *PRECISIONS)
    timings: list[list[Timing]] = [[] for _ in datasets]
    for contender in (CONTENDERS[name] for name in arguments.only):
        for precision in precisions if contender.is_anomalib else [""]:
            command = ("stream", arguments.cache, contender.name, precision)
            with ExitStack() as stack:
                pair = [
                    stack.enter_context(launch(contender, arguments.env, *command, piped=True))
                    for _ in range(2)
                ]
                for dataset, rows in zip(datasets, timings, strict=True):
                    rows.append(time_on(dataset, contender, precision, pair, arguments.seconds))
    names = ["5 megapixels", datasets[1].name]
    # A process's peak memory says nothing about the second set that it ran.
    print_timings("Simulated 2448×2050 grey frames, as PNG files:", timings[0], with_memory=True)
    print_timings(f"`{names[1]}`:", timings[1], with_memory=False)
    large, small = map(ratios, timings)
    heading = f"Throughput, with the peer in {' / '.join(PRECISIONS)}:"
    print_table(heading, ["", *names], [(key, large[key], small[key]) for key in large])


if __name__ == "__main__":
    main()
