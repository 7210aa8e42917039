"""Who takes part, and with which settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np


class Judge(Protocol):
    """A trained contender."""

    def score(self, image: np.ndarray) -> float:
        """All that a verdict needs, from a decoded image of any size."""
        ...

    def explain(self, image: np.ndarray) -> tuple[float, np.ndarray]:
        """The score, and a map of any size over the whole image."""
        ...


class Learner(Protocol):
    """Imports and pretrained weights are its constructor's work, which is not timed."""

    def train(self, images: Sequence[np.ndarray]) -> None: ...
    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Contender:
    name: str
    title: str
    """Settings of one peer share a title. On each set, the best of them is reported."""
    family: Literal["sparsight", "variation", "padim", "patchcore"]
    backbone: str = ""
    shape: tuple[int, int] = (256, 256)
    """What anomalib resizes an image to."""
    tile_px: int | None = None
    coreset: float = 0.01
    features: int = 100
    """How many of the network's channels PaDiM keeps."""
    align: bool = False
    window_px: int = 5
    """The variation model averages its deviations over a square of this side."""
    max_train: int | None = None
    max_test: int | None = None
    """Of the good test images, and of the defective ones."""
    timed: bool = True
    """Whether `speed` runs it."""

    @property
    def is_anomalib(self) -> bool:
        return self.family in ("padim", "patchcore")


PRECISIONS = ("f32", "bf16", "int8")
"""Of a model on OpenVINO. A processor without bfloat16 runs the second like the first."""

_R18, _R18_A1, _WRN50 = "resnet18.tv_in1k", "resnet18.a1_in1k", "wide_resnet50_2.racm_in1k"
_VARIATION, _ALIGNED = "Variation model", "Variation model, aligned"
_WHOLE = (2048, 2560)
"""A 5-megapixel frame in whole tiles."""

CONTENDERS = {
    each.name: each
    for each in (
        Contender("paper", "Sparsight `paper`", "sparsight"),
        Contender("sparse", "Sparsight `sparse`", "sparsight"),
        Contender("deep", "Sparsight `deep`", "sparsight"),
        Contender("variation", _VARIATION, "variation"),
        Contender("variation-wide", _VARIATION, "variation", window_px=25, timed=False),
        Contender("aligned", _ALIGNED, "variation", align=True),
        Contender("aligned-wide", _ALIGNED, "variation", align=True, window_px=25, timed=False),
        Contender("padim", "PaDiM ResNet-18", "padim", _R18),
        Contender("padim-a1", "PaDiM ResNet-18", "padim", _R18_A1, timed=False),
        Contender("patchcore-r18", "PatchCore ResNet-18", "patchcore", _R18),
        Contender("patchcore-wrn50", "PatchCore WRN-50", "patchcore", _WRN50),
        Contender(
            "padim-tiled",
            "PaDiM ResNet-18, tiled",
            "padim",
            _R18,
            _WHOLE,
            tile_px=512,
            features=25,
            max_train=20,
            max_test=10,
            timed=False,
        ),
        Contender(
            "patchcore-tiled",
            "PatchCore ResNet-18, tiled",
            "patchcore",
            _R18,
            _WHOLE,
            tile_px=512,
            coreset=0.0025,
            max_train=5,
            max_test=10,
            timed=False,
        ),
    )
}


def learner_of(contender: Contender) -> Learner:
    if contender.is_anomalib:
        from .anomalib_torch import TorchPeer

        return TorchPeer(contender)
    if contender.family == "variation":
        from .variation import VariationLearner

        return VariationLearner(contender)
    from .ours import OurLearner

    return OurLearner(contender.name)


def judge_of(contender: Contender, folder: Path, *, precision: str = "", threads: int = 1) -> Judge:
    """Load what a `Learner` saved. One image may use `threads` cores, where the contender can.

    With a `precision`, an anomalib model runs on OpenVINO.
    """
    import cv2

    cv2.setNumThreads(threads)
    if precision:
        from .anomalib_openvino import ExportedPeer

        return ExportedPeer(contender, folder, precision, threads)
    if contender.is_anomalib:
        from .anomalib_torch import TorchPeer

        return TorchPeer(contender, folder, threads)
    if contender.family == "variation":
        from .variation import VariationModel

        return VariationModel(contender, folder)
    from .ours import OurJudge

    return OurJudge(folder)
