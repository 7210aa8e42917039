"""Running a network on OpenVINO. The graph is built from the weights, so PyTorch is not needed."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .architectures import Architecture

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
# Full precision gives the same scores on every worker, whatever its processor.
_SETTINGS = {
    "INFERENCE_NUM_THREADS": 1,
    "INFERENCE_PRECISION_HINT": "f32",
    "ENABLE_CPU_PINNING": False,
}

Layers = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""Each convolution's kernel and bias."""


def compile_network(architecture: Architecture, layers: Layers, shape: tuple[int, ...]) -> Any:
    """A model from one RGB image of `shape` to its features, each averaged over 3×3 cells."""
    # Importing OpenVINO reports the import to its maker, unless this module is unavailable.
    sys.modules.setdefault("openvino_telemetry", None)  # pyright: ignore[reportArgumentType]
    import openvino
    import openvino.opset13 as ops

    image = ops.parameter([1, *shape], np.float32)
    x = ops.divide(ops.subtract(image, _IMAGENET_MEAN), _IMAGENET_DEVIATION)
    features = architecture.features(_Graph(ops, layers), ops.transpose(x, np.array([0, 3, 1, 2])))
    pooled = (ops.avg_pool(each, [1, 1], [1, 1], [1, 1], [3, 3], True) for each in features)
    outputs = [ops.transpose(each, np.array([0, 2, 3, 1])) for each in pooled]
    model = openvino.Model(outputs, [image])  # pyright: ignore[reportGeneralTypeIssues]
    return openvino.Core().compile_model(model, "CPU", _SETTINGS)


class _Graph:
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
