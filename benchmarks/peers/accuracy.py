"""Train and test every contender on one core, and print the tables of accuracy and training.

    python -m benchmarks.peers.accuracy --env ENV --cache CACHE DATASET...

Each result is kept in the cache as it finishes, and is not measured again unless `--again` names
its contender. The two simulated sets of small spots follow the sets that are given.
"""

import json
import shutil
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .contenders import CONTENDERS, PRECISIONS, Contender
from .install_size import install_sizes_mb
from .launching import argument_parser, launch, print_table
from .spots import STEADY, spot_sets
from .trial import result_file

Result = dict[str, Any]

_EXPORTED_SETS = 2


def run_missing(contender: Contender, datasets: Sequence[Path], env: Path, cache: Path) -> None:
    def run(dataset: Path, *steps: str, frugal: bool = False) -> None:
        name = contender.name
        missing = [step for step in steps if not result_file(cache, name, dataset, step).exists()]
        if missing:
            print(f"{name} on {dataset.name}: {', '.join(missing)}", file=sys.stderr)
            if launch(
                contender, env, "trial", cache, name, dataset, *missing, frugal=frugal
            ).wait():
                sys.exit(f"{name} failed on {dataset.name}")

    for dataset in datasets:
        if contender.tile_px:
            if dataset.name == STEADY:
                run(dataset, "train", "test", frugal=True)
            continue
        run(dataset, "train", "test")
        if contender.is_anomalib and contender.timed:
            if dataset in datasets[:_EXPORTED_SETS]:
                run(dataset, "export", "precisions")
            if dataset.name in _timed(datasets):
                run(dataset, "export")
                run(dataset, "weigh", frugal=True)


def best_result(title: str, dataset: Path, cache: Path) -> Result | None:
    """Of the contenders with this title, the one with the highest image AUROC."""
    rivals = [each.name for each in CONTENDERS.values() if each.title == title]
    read = partial(_read, cache, dataset)
    results = [
        read(name, "train") | read(name, "test") | read(rivals[0], "weigh")
        for name in rivals
        if read(name, "test")
    ]
    return max(results, key=lambda each: each["image_auroc"], default=None)


def print_results(heading: str, datasets: Sequence[Path], cache: Path, cell: str) -> None:
    rows = []
    for title in dict.fromkeys(each.title for each in CONTENDERS.values()):
        results = [best_result(title, dataset, cache) for dataset in datasets]
        if any(results):
            rows.append([title, *(cell.format(**each) if each else "" for each in results)])
    print_table(heading, ["", *(dataset.name for dataset in datasets)], rows)


def print_precisions(datasets: Sequence[Path], cache: Path) -> None:
    rows = [
        [f"{each.title}, {dataset.name}", *(f"{aurocs[name]:.3f}" for name in PRECISIONS)]
        for each in CONTENDERS.values()
        for dataset in datasets
        if (aurocs := _read(cache, dataset, each.name, "precisions"))
    ]
    print_table("Image AUROC on OpenVINO:", ["", *PRECISIONS], rows)


def _read(cache: Path, dataset: Path, name: str, step: str) -> Result:
    file = result_file(cache, name, dataset, step)
    return json.loads(file.read_text()) if file.exists() else {}


def _timed(datasets: Sequence[Path]) -> tuple[str, str]:
    """The sets that `speed` runs on."""
    return datasets[0].name, STEADY


def main() -> None:
    parser = argument_parser(__doc__)
    names = {"nargs": "*", "choices": CONTENDERS, "metavar": "NAME"}
    parser.add_argument("--only", **names, help="run just these; with no name, only print")
    parser.add_argument("--again", **names, default=[], help="forget these contenders' results")
    arguments = parser.parse_args()
    cache, real, spots = arguments.cache, arguments.datasets, spot_sets(arguments.cache)
    for name in arguments.again:
        shutil.rmtree(cache / name, ignore_errors=True)
    for name in (arguments.again or CONTENDERS) if arguments.only is None else arguments.only:
        run_missing(CONTENDERS[name], real + spots, arguments.env, cache)
    aurocs, megabytes = (
        "{image_auroc:.3f} / {pixel_auroc:.3f}",
        "{memory_mb:,.0f} / {model_mb:,.0f}",
    )
    for heading, datasets, cell in (
        ("Image / pixel AUROC:", real, aurocs),
        ("Image / pixel AUROC on small spots:", spots, aurocs),
        ("Training, in CPU seconds:", real + spots[:1], "{cpu_s:,.1f}"),
        ("Peak memory in training / size of the model, in MB:", [real[0], spots[0]], megabytes),
    ):
        print_results(heading, datasets, cache, cell)
    print_precisions(real, cache)
    sizes = [(name, f"{size:,.0f}") for name, size in install_sizes_mb(arguments.env).items()]
    print_table("Install size:", ["", "MB"], sizes)


if __name__ == "__main__":
    main()
