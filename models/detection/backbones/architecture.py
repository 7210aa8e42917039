"""What has to be known of a kind of network, to read its weights and to run it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

Weights = Mapping[str, np.ndarray]
"""A file's arrays, under timm's names."""
Layers = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""Each layer's kernel and bias, with any normalisation folded in."""


@dataclass(frozen=True)
class Architecture:
    """
    Attributes:
        stem: the first layer, by which weights are recognised.
        read: raises KeyError for a missing array, and ValueError for a related architecture.
        build: takes the `openvino` module, the layers and the input's height and width. It gives
            a model from (1, 3, height, width), normalised as for ImageNet, to (1, ·, h, w) each.
        input_shape: from the layers and the canvas's shape.
        smooth: whether its features already take in the cells around them.
    """

    title: str
    stem: str
    read: Callable[[Weights], Layers]
    build: Callable[[Any, Layers, tuple[int, int]], Any]
    input_shape: Callable[[Layers, tuple[int, int]], tuple[int, int]]
    smooth: bool = False
