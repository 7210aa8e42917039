"""MobileNetV2 and the ResNets, under timm's names.

Each gives its last features at an eighth and at a sixteenth of the image's size.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..preprocess.canvas import SMALL_SIDE_PX, reduced_shape
from .architecture import Architecture, Layers, Weights


class Graph:
    def __init__(self, ops: Any, layers: Layers) -> None:
        self._ops, self.layers = ops, layers

    def convolve(self, x: Any, layer: str, stride: int = 1) -> Any:
        ops, (kernel, bias) = self._ops, map(np.array, self.layers[layer])
        pads, convolution = [kernel.shape[2] // 2] * 2, ops.convolution
        if kernel.shape[1] == 1:  # each channel by itself
            kernel, convolution = kernel[:, None], ops.group_convolution
        x = convolution(x, ops.constant(kernel), [stride] * 2, pads, pads, [1, 1])
        return ops.add(x, ops.constant(bias.reshape(1, -1, 1, 1)))

    def relu(self, x: Any, most: float | None = None) -> Any:
        return self._ops.relu(x) if most is None else self._ops.clamp(x, 0, most)

    def add(self, x: Any, y: Any) -> Any:
        return self._ops.add(x, y)

    def max_pool(self, x: Any) -> Any:
        return self._ops.max_pool(x, [2, 2], [1, 1], [1, 1], [1, 1], [3, 3]).output(0)


def _architecture(
    title: str,
    stem: str,
    used: str,
    foreign: str,
    norm_of: Callable[[str], str],
    features: Callable[[Graph, Any], list[Any]],
    zoom: float,
) -> Architecture:
    """
    Args:
        used: matches the convolutions that `features` runs.
        foreign: matches what only a related architecture has.
        norm_of: the batch normalisation that follows a convolution.
        zoom: the side of its input, over that of the small image.
    """

    def read(weights: Weights) -> Layers:
        names = sorted(key.removesuffix(".weight") for key in weights)
        if odd := [name for name in names if re.fullmatch(foreign, name)]:
            raise ValueError(f"it has a layer {odd[0]}")
        layers = (name for name in names if re.fullmatch(used, name))
        return {layer: _fold(weights, layer, norm_of(layer)) for layer in layers}

    def build(openvino: Any, layers: Layers, shape: tuple[int, int]) -> Any:
        image = openvino.opset13.parameter([1, 3, *shape], np.float32)
        outputs = features(Graph(openvino.opset13, layers), image)
        return openvino.Model(outputs, [image])

    def input_shape(layers: Layers, canvas: tuple[int, int]) -> tuple[int, int]:
        return reduced_shape(canvas, round(zoom * SMALL_SIDE_PX), zoom)

    return Architecture(title, stem, read, build, input_shape)


@np.errstate(all="ignore")
def _fold(weights: Weights, layer: str, norm: str) -> tuple[np.ndarray, np.ndarray]:
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    kernel = weights[f"{layer}.weight"] * scale[:, None, None, None]
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    return kernel.astype(np.float32), bias.astype(np.float32)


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


MOBILENET = _architecture(
    "MobileNetV2",
    "conv_stem",
    r"conv_stem|blocks\.0\.0\.conv_(dw|pw)|blocks\.[1-4]\.\d+\.conv_(pw|dw|pwl)",
    r"blocks\.0\.1\..*|.*\.se\..*",
    _mobilenet_norm,
    _mobilenet,
    1.25,
)
RESNET = _architecture(
    "ResNet",
    "conv1",
    r"conv1|layer[1-3]\.\d+\.(conv[1-3]|downsample\.0)",
    r".*\.se\..*",
    _resnet_norm,
    _resnet,
    1.0,
)
