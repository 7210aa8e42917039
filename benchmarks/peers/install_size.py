"""The bytes that a package and all that it requires take on disk, without compiled bytecode."""

import tomllib
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path
from sysconfig import get_path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

_FOR_GPUS = ("nvidia-", "cuda-", "triton")


def install_sizes_mb(env: Path) -> dict[str, float]:
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    base, deep = project["dependencies"], project["optional-dependencies"]["deep"]
    ours, theirs = get_path("purelib"), str(next(env.glob("lib/*/site-packages")))
    anomalib = _sizes_mb(["anomalib[openvino]", "torch", "torchvision"], theirs)
    return {
        "Sparsight, with its queue, API and dashboard": sum(_sizes_mb(base, ours).values()),
        "Sparsight with `deep`": sum(_sizes_mb(base + deep, ours).values()),
        "anomalib with PyTorch and OpenVINO": sum(anomalib.values()),
        "The same, less the GPU packages that PyTorch requires": sum(
            size for name, size in anomalib.items() if not name.startswith(_FOR_GPUS)
        ),
        "OpenVINO and OpenCV alone, to run an exported model": sum(
            _sizes_mb(["openvino", "opencv-python-headless"], theirs).values()
        ),
    }


def _sizes_mb(requirements: Iterable[str], site_packages: str) -> dict[str, float]:
    installed = {canonicalize_name(each.name): each for each in distributions(path=[site_packages])}
    pending, seen = [Requirement(each) for each in requirements], set()
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        for extra in ("", *requirement.extras):
            if name in installed and (name, extra) not in seen:
                seen.add((name, extra))
                needs = map(Requirement, installed[name].requires or ())
                pending += [n for n in needs if not n.marker or n.marker.evaluate({"extra": extra})]
    return {
        name: sum(file.size or 0 for file in installed[name].files or ()) / 1e6 for name, _ in seen
    }
