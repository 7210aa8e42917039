"""DINOv2 (Oquab and others, 2023), under timm's names, as far as two thirds of its depth."""

from typing import Any

import cv2
import numpy as np

from ..preprocess.canvas import reduced_shape
from .architecture import Architecture, Layers, Weights

_STEM = "patch_embed.proj"
_BLOCKS = 8
"""On seven real sets, the eighth block's features added most to MobileNetV2's."""
_HEAD_LENGTH = 64
_SIDE_PX = 336


def _read(weights: Weights) -> Layers:
    if "reg_token" in weights:
        raise ValueError("it has registers")
    layers = {
        _STEM: (weights[f"{_STEM}.weight"], weights[f"{_STEM}.bias"]),
        "positions": (weights["pos_embed"][0], weights["cls_token"][0]),
    }
    for block in (f"blocks.{number}" for number in range(_BLOCKS)):
        for norm, first, last, scale in (
            ("norm1", "attn.qkv", "attn.proj", "ls1"),
            ("norm2", "mlp.fc1", "mlp.fc2", "ls2"),
        ):
            gain, offset, kernel, bias, out, out_bias = (
                weights[f"{block}.{name}.{part}"]
                for name in (norm, first, last)
                for part in ("weight", "bias")
            )
            gamma = weights[f"{block}.{scale}.gamma"]
            layers[f"{block}.{first}"] = kernel * gain, bias + kernel @ offset
            layers[f"{block}.{last}"] = out * gamma[:, None], out_bias * gamma
    return layers


def _build(openvino: Any, layers: Layers, shape: tuple[int, int]) -> Any:
    ops, (kernel, bias), (positions, token) = openvino.opset13, layers[_STEM], layers["positions"]
    length, step = kernel.shape[0], kernel.shape[2]
    height, width = shape[0] // step, shape[1] // step

    def constant(values: np.ndarray) -> Any:
        return ops.constant(np.array(values, np.float32))

    def arranged(x: Any, sides: list[int], order: list[int]) -> Any:
        return ops.transpose(ops.reshape(x, np.array(sides), False), np.array(order))

    def normed(x: Any) -> Any:
        return ops.mvn(x, np.array([-1]), True, 1e-6, "inside_sqrt")

    def linear(x: Any, layer: str) -> Any:
        kernel, bias = map(constant, layers[layer])
        return ops.add(ops.matmul(x, kernel, False, True), bias)

    image = ops.parameter([1, 3, *shape], np.float32)
    x = ops.convolution(image, constant(kernel), [step] * 2, [0, 0], [0, 0], [1, 1])
    planes = positions[1:].T.reshape(length, round(np.sqrt(len(positions) - 1)), -1)
    places = [cv2.resize(each, (width, height), interpolation=cv2.INTER_CUBIC) for each in planes]
    x = arranged(ops.add(x, constant(places + bias[:, None, None])), [1, length, -1], [0, 2, 1])
    x = ops.concat([constant(token[None] + positions[0]), x], 1)
    for block in (f"blocks.{number}" for number in range(_BLOCKS)):
        heads = [-1, 3, length // _HEAD_LENGTH, _HEAD_LENGTH]
        qkv = arranged(linear(normed(x), f"{block}.attn.qkv"), heads, [1, 2, 0, 3])
        mixed = ops.scaled_dot_product_attention(*ops.split(qkv, 0, 3).outputs())
        mixed = ops.transpose(mixed, np.array([0, 2, 1, 3]))
        mixed = ops.reshape(mixed, np.array([1, -1, length]), False)
        x = ops.add(x, linear(mixed, f"{block}.attn.proj"))
        hidden = ops.gelu(linear(normed(x), f"{block}.mlp.fc1"), "erf")
        x = ops.add(x, linear(hidden, f"{block}.mlp.fc2"))
    cells = ops.gather(normed(x), np.arange(1, 1 + height * width), 1)
    return openvino.Model([arranged(cells, [1, height, width, length], [0, 3, 1, 2])], [image])


def _input_shape(layers: Layers, canvas: tuple[int, int]) -> tuple[int, int]:
    return reduced_shape(canvas, _SIDE_PX, 2.0, multiple=layers[_STEM][0].shape[2])


DINOV2 = Architecture("DINOv2", _STEM, _read, _build, _input_shape, smooth=True)
