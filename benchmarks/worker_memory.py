"""The private memory of a real worker's pool process, on simulated images. Linux only.

    python benchmarks/worker_memory.py large    # its peak at 2050×2448 with 69 atoms
    python benchmarks/worker_memory.py many     # whether it stays flat over 20,000 small images

Private memory leaves out mapped files: the atoms and the libraries, which processes share.
"""

import argparse
import itertools
import os
import signal
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

from sparsight.models import Verdict
from sparsight.models.imaging.simulator import SimulatedPart
from sparsight.workers.ingest.file_stream import inspect_files

from harness.line import add_recipe, train_on, write_frames
from harness.processes import private_mb
from harness.servers import Redis
from harness.site import Site, pool_children


def large(site: Site) -> None:
    part, service = SimulatedPart((2050, 2448)), site.service()
    detector = train_on(part, 69)
    version = add_recipe(service, detector)
    frames = write_frames(part, site.folder / "frames", 12)
    detector.inspect(part.render(0).image)  # so that the worker finds its kernels compiled
    recipe_mb = service.storage.local_path(str(version.contents.detector_key)).stat().st_size / 1e6
    print(f"{detector.report.atoms} atoms, in a mapped file of {recipe_mb:.0f} MB")
    (child,) = pool_children(site.worker(1))
    for overlays in (False, True):
        samples_mb, done = [], threading.Event()

        def sample(samples_mb: list[float] = samples_mb, done: threading.Event = done) -> None:
            while not done.wait(0.001):
                samples_mb.append(private_mb(child.pid))

        threading.Thread(target=sample, daemon=True).start()
        results = list(inspect_files(service, version, frames, overlays=overlays))
        done.set()
        assert all(result.verdict is not Verdict.ERROR for result in results)
        print(f"peak {'with' if overlays else 'without'} overlays: {max(samples_mb):.0f} MB")


def many(site: Site, count: int) -> None:
    part, service = SimulatedPart((96, 128)), site.service()
    version = add_recipe(service, train_on(part, 30))
    frames = write_frames(part, site.folder / "frames", 200)
    paths = list(itertools.islice(itertools.cycle(frames), count))
    # With no Redis, this process is the worker too.
    pids = {"this process": os.getpid()}
    if site.settings.broker_url is not None:
        worker = site.worker(1)
        pids |= {"worker": worker.pid, "pool process": pool_children(worker)[0].pid}
    for done, result in enumerate(inspect_files(service, version, paths), 1):
        assert result.verdict is not Verdict.ERROR, result.error
        if done % (count // 10) == 0:
            figures = ", ".join(f"{name} {private_mb(pid):.1f} MB" for name, pid in pids.items())
            print(f"{done:>6} images: {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["large", "many"])
    parser.add_argument("--images", type=int, default=20_000)
    parser.add_argument("--embedded", action="store_true", help="`many` without Redis")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it stops what it started
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        embedded = arguments.embedded and arguments.case == "many"
        url = None if embedded else stack.enter_context(Redis()).url
        site = stack.enter_context(Site(Path(scratch), broker_url=url))
        if arguments.case == "large":
            large(site)
        else:
            many(site, arguments.images)


if __name__ == "__main__":
    main()
