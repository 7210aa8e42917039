"""A user's own network, as an ONNX file. Its bytes travel as the kernel of one layer."""

from typing import Any

import numpy as np

from ..preprocess.canvas import reduced_shape
from .architecture import Architecture, Layers
from .runtime import import_openvino

_LAYER = "onnx"
_SIDE_PX = 320
_MOST_OUTPUTS = 4


def onnx_weights(data: bytes) -> dict[str, np.ndarray]:
    return {f"{_LAYER}.weight": np.frombuffer(data, np.uint8)}


def _parsed(openvino: Any, layers: Layers) -> Any:
    model = openvino.Core().read_model(layers[_LAYER][0].tobytes())
    shapes = [each.get_partial_shape() for each in (*model.inputs, *model.outputs)]
    if len(model.inputs) != 1 or len(model.outputs) > _MOST_OUTPUTS:
        raise ValueError(f"it must have one input, and up to {_MOST_OUTPUTS} outputs")
    if any(shape.rank.is_static and len(shape) != 4 for shape in shapes):
        raise ValueError("its input and outputs must each be (1, channels, height, width)")
    return model


def _build(openvino: Any, layers: Layers, shape: tuple[int, int]) -> Any:
    model = _parsed(openvino, layers)
    model.reshape([1, 3, *shape])
    return model


def _input_shape(layers: Layers, canvas: tuple[int, int]) -> tuple[int, int]:
    shape = _parsed(import_openvino(), layers).inputs[0].get_partial_shape()
    if shape[2].is_static and shape[3].is_static:
        return shape[2].get_length(), shape[3].get_length()
    return reduced_shape(canvas, _SIDE_PX, 1.25, multiple=32)


ONNX = Architecture(
    "ONNX",
    _LAYER,
    lambda weights: {_LAYER: (weights[f"{_LAYER}.weight"], np.zeros(1, np.float32))},
    _build,
    _input_shape,
)
