"""The layers of the networks that `deep` can run, under timm's names.

Each is followed as far as its last features at a sixteenth of the image's size.
"""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol


class Graph(Protocol):
    @property
    def layers(self) -> Collection[str]: ...
    def convolve(self, x: Any, layer: str, stride: int = 1) -> Any: ...
    def relu(self, x: Any, most: float | None = None) -> Any: ...
    def add(self, x: Any, y: Any) -> Any: ...
    def max_pool(self, x: Any) -> Any: ...


@dataclass(frozen=True)
class Architecture:
    """
    Attributes:
        stem: the first convolution, by which a file of weights is recognised.
        used: matches the convolutions that `features` runs.
        foreign: matches what only a related architecture has.
        norm_of: the batch normalisation that follows a convolution.
        features: builds the features at an eighth and at a sixteenth of the size.
        zoom: the side of its input, over that of the small image of `sparse`.
    """

    title: str
    stem: str
    used: str
    foreign: str
    norm_of: Callable[[str], str]
    features: Callable[[Graph, Any], list[Any]]
    zoom: float


def architecture_of(layers: Iterable[str]) -> Architecture | None:
    names = set(layers)
    return next((each for each in ARCHITECTURES if each.stem in names), None)


def _mobilenet(graph: Graph, image: Any) -> list[Any]:
    def activated(x: Any, layer: str, stride: int = 1) -> Any:
        return graph.relu(graph.convolve(x, layer, stride), 6)

    x = activated(activated(image, "conv_stem", 2), "blocks.0.0.conv_dw")
    x, ends = graph.convolve(x, "blocks.0.0.conv_pw"), {}
    for stage, stride in ((1, 2), (2, 2), (3, 2), (4, 1)):
        for name, first in _blocks(graph, f"blocks.{stage}", "conv_pw"):
            y = activated(x, f"{name}.conv_pw")
            y = activated(y, f"{name}.conv_dw", stride if first else 1)
            y = graph.convolve(y, f"{name}.conv_pwl")
            x = y if first else graph.add(x, y)
        ends[stage] = x
    return [ends[2], ends[4]]


def _mobilenet_norm(layer: str) -> str:
    block, _, kind = layer.rpartition(".")
    if not block:
        return "bn1"
    order = ("conv_dw", "conv_pw") if block == "blocks.0.0" else ("conv_pw", "conv_dw", "conv_pwl")
    return f"{block}.bn{order.index(kind) + 1}"


def _resnet(graph: Graph, image: Any) -> list[Any]:
    x, ends = graph.max_pool(graph.relu(graph.convolve(image, "conv1", 2))), {}
    for stage in (1, 2, 3):
        for name, first in _blocks(graph, f"layer{stage}", "conv1"):
            stride, bottleneck = 2 if stage > 1 and first else 1, f"{name}.conv3" in graph.layers
            y = graph.relu(graph.convolve(x, f"{name}.conv1", 1 if bottleneck else stride))
            y = graph.convolve(y, f"{name}.conv2", stride if bottleneck else 1)
            if bottleneck:
                y = graph.convolve(graph.relu(y), f"{name}.conv3")
            if f"{name}.downsample.0" in graph.layers:
                x = graph.convolve(x, f"{name}.downsample.0", stride)
            x = graph.relu(graph.add(y, x))
        ends[stage] = x
    return [ends[2], ends[3]]


def _resnet_norm(layer: str) -> str:
    return re.sub(r"downsample\.0$", "downsample.1", layer.replace("conv", "bn"))


def _blocks(graph: Graph, stage: str, layer: str) -> Iterator[tuple[str, bool]]:
    """A stage's blocks, each with whether it is the first, which no stage is without."""
    for block in itertools.count():
        if block and f"{stage}.{block}.{layer}" not in graph.layers:
            return
        yield f"{stage}.{block}", block == 0


ARCHITECTURES = (
    Architecture(
        "MobileNetV2",
        "conv_stem",
        r"conv_stem|blocks\.0\.0\.conv_(dw|pw)|blocks\.[1-4]\.\d+\.conv_(pw|dw|pwl)",
        r"blocks\.0\.1\..*|.*\.se\..*",
        _mobilenet_norm,
        _mobilenet,
        1.25,
    ),
    Architecture(
        "ResNet",
        "conv1",
        r"conv1|layer[1-3]\.\d+\.(conv[1-3]|downsample\.0)",
        r".*\.se\..*",
        _resnet_norm,
        _resnet,
        1.0,
    ),
)
