"""A simulated fortnight: real photos, simulated reviewers, and an improvement after each batch.

    python benchmarks/fortnight.py DATASET... [--fleet NAME...] [--batches 10] [--plot FILE.png]

Each DATASET is in the MVTec layout, with masks. A recipe starts from its first 20 good photos, and
its test images arrive in shuffled batches of the same mix. Every part is reviewed by its label, a
missed defect with the boxes of its mask. Every false alarm is ticked, and each candidate is
activated. The first version judges each batch too, since batches differ by chance.
The sets named after `--fleet` run on Redis and PostgreSQL, with two reviewers at once.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import ndimage
from sparsight.models import Verdict, read_image
from sparsight.models.imaging.datasets.folders import read_dataset
from sparsight.models.imaging.datasets.labels import truth_mask
from sparsight.models.imaging.datasets.samples import Sample
from sparsight.models.imaging.files import find_images
from sparsight.models.store.inspections.recording import NewInspection
from sparsight.models.store.inspections.results import Result
from sparsight.models.store.inspections.reviews import MIN_BOX_PX, Box, Decision, add_review
from sparsight.models.store.recipes import get_version
from sparsight.workers.activation import activate
from sparsight.workers.ingest.accepting import submit_inspections, wait_for_results
from sparsight.workers.ingest.files import store_files
from sparsight.workers.jobs.improvement.review_examples import find_examples
from sparsight.workers.jobs.improvement.run import submit_improvement
from sparsight.workers.jobs.training import prepare_training
from sparsight.workers.queue.waiting import result_of, wait_for_job
from sparsight.workers.service import Service

from harness.servers import Postgres, Redis
from harness.site import Site

RECIPE = "part"
HEADINGS = (
    *("Set", "Batch", "Version", "Escapes", "False rejects", "Errors of the first version"),
    *("Reviews contradicted, before and after", "Limit", "Outcome"),
)


@dataclass(frozen=True)
class Batch:
    size: int
    escapes: int
    false_rejects: int
    first_errors: int


@contextmanager
def installation(*, fleet: bool) -> Iterator[Service]:
    with ExitStack() as stack:
        values: dict[str, Any] = {"concurrency": 1}
        if fleet:
            values["database_url"] = stack.enter_context(Postgres()).new_database()
            values["broker_url"] = stack.enter_context(Redis()).url
        folder = Path(stack.enter_context(TemporaryDirectory()))
        site = stack.enter_context(Site(folder, **values))
        service = site.service()
        if fleet:
            site.worker()
        yield service


def in_batches(folder: Path, count: int, seed: int) -> list[list[Sample]]:
    samples = read_dataset(folder).samples
    shuffled = [samples[n] for n in np.random.default_rng(seed).permutation(len(samples))]
    shuffled.sort(key=lambda sample: sample.defect_type or "")
    return [shuffled[start::count] for start in range(count)]


def review(service: Service, reviewer: str, parts: Sequence[tuple[Sample, Result]]) -> None:
    for sample, result in parts:
        defective, rejected = sample.defect_type is not None, result.verdict is Verdict.REJECT
        decision, boxes = Decision.CONFIRMED, None
        if rejected and not defective:
            decision = Decision.FALSE_ALARM
        elif defective and not rejected:
            decision, boxes = Decision.MISSED, _boxes(sample)
        service.database.commit(add_review, result.id, decision, reviewer=reviewer, boxes=boxes)


def _boxes(sample: Sample) -> list[Box]:
    mask = truth_mask(sample.label, read_image(sample.image).shape)
    # Grown, so that each is large enough for a box.
    patches, _ = ndimage.label(ndimage.binary_dilation(mask, iterations=MIN_BOX_PX))  # pyright: ignore
    spans = ndimage.find_objects(patches)
    return [Box(x.start, y.start, x.stop - x.start, y.stop - y.start) for y, x in spans]


def improve(service: Service) -> dict[str, Any]:
    with service.database.read() as connection:
        live = get_version(connection, RECIPE)
        alarms = [each.result.id for each in find_examples(service, connection, live).false_alarms]
    job_id = submit_improvement(service, live, learn=alarms, keep=True)
    outcome = result_of(wait_for_job(service, job_id))
    if outcome["version"]:
        activate(service, RECIPE, outcome["version"], note="improved")
    return outcome


def run(service: Service, folder: Path, arguments: argparse.Namespace) -> Iterator[Batch]:
    photos = find_images([folder / "train"])[: arguments.photos]
    given = {"method": arguments.method, "time_budget_ms": arguments.time_budget_ms}
    result_of(wait_for_job(service, prepare_training(service, RECIPE, photos, given)()))
    first = service.loader.detector(activate(service, RECIPE, 1, note="even if unfit"))
    reviewers = ["first", "second"] if folder.name in arguments.fleet else ["first"]
    for number, samples in enumerate(in_batches(folder, arguments.batches, arguments.seed), 1):
        live = service.database.query(get_version, RECIPE)
        files = store_files(service, [sample.image for sample in samples])
        frames = [NewInspection(name=file.name, key=file.key) for file in files]
        results = wait_for_results(service, submit_inspections(service, live, frames))
        parts = list(zip(samples, results, strict=True))
        with ThreadPoolExecutor(len(reviewers)) as pool:
            shares = [parts[start :: len(reviewers)] for start in range(len(reviewers))]
            list(pool.map(review, [service] * len(reviewers), reviewers, shares))
        bad = np.array([sample.defect_type is not None for sample in samples])
        passed = np.array([result.verdict is Verdict.PASS for result in results])
        at_first = [first.inspect(read_image(s.image)).verdict is Verdict.PASS for s in samples]
        errors = (bad & passed, ~bad & ~passed, bad == at_first)
        batch = Batch(len(samples), *(int(each.sum()) for each in errors))
        outcome = improve(service)
        wrong = [
            outcome[at]["escapes"] + outcome[at]["false_rejects"] for at in ("before", "after")
        ]
        _print_row(
            *(folder.name, number, live.number, f"{batch.escapes} of {bad.sum()}"),
            *(f"{batch.false_rejects} of {(~bad).sum()}", batch.first_errors),
            *(f"{wrong[0]} → {wrong[1]}", f"{outcome['limit_scale']:.2f}"),
            outcome["refusal"] or f"version {outcome['version']}",
        )
        yield batch


def draw(runs: dict[str, list[Batch]], path: Path) -> None:
    figure = Figure(figsize=(0.6 + 2.7 * len(runs), 3.3), dpi=100, layout="constrained")
    panels = figure.subplots(1, len(runs), sharey=True, squeeze=False)[0]
    for axes, (name, batches) in zip(panels, runs.items(), strict=True):
        at = np.arange(1, len(batches) + 1)
        shares = [[b.escapes, b.false_rejects, b.first_errors] for b in batches]
        escapes, rejects, first = 100 * np.transpose(shares) / [b.size for b in batches]
        axes.bar(at, escapes, color="#d55e00", label="escapes")
        axes.bar(at, rejects, bottom=escapes, color="#0072b2", label="false rejects")
        axes.plot(at, first, "k.--", clip_on=False, label="both, had the first version stayed")
        axes.set(title=name, xlabel="batch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("wrong verdicts, % of the batch")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path)


def _print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="+")
    parser.add_argument("--fleet", nargs="*", default=[], metavar="NAME")
    parser.add_argument("--photos", type=int, default=20)
    parser.add_argument("--batches", type=int, default=10)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--time-budget-ms", type=float)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path)
    arguments, runs, start_s = parser.parse_args(), {}, time.monotonic()
    _print_row(*HEADINGS)
    _print_row(*["---"] * len(HEADINGS))
    for folder in arguments.datasets:
        with installation(fleet=folder.name in arguments.fleet) as service:
            runs[folder.name] = list(run(service, folder, arguments))
    if arguments.plot:
        draw(runs, arguments.plot)
    print(f"\nIt took {time.monotonic() - start_s:.0f} s.")


if __name__ == "__main__":
    main()
