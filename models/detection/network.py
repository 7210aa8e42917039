"""What `deep` codes at each position: the middle layers of a small pretrained ResNet.

The graph is built from the weights and run by OpenVINO, so PyTorch is never needed. The weights
travel inside the recipe, and a worker downloads nothing.
"""

import os
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..archive import read_archive, write_archive
from ..errors import UsageError

DEFAULT_WEIGHTS = "timm/resnet18.tv_in1k"
INSTALL_HINT = 'install the extra with `pip install ".[deep]"`'

_FILE = "model.safetensors"
_STAGES = (1, 2, 3)
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def is_installed() -> bool:
    return all(find_spec(module) for module in ("openvino", "safetensors", "huggingface_hub"))


@dataclass(frozen=True)
class Network:
    """Convolutions by their timm names, each with its batch normalisation folded in."""

    name: str
    layers: tuple[str, ...]
    kernels: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    @classmethod
    def fetch(cls, source: str = DEFAULT_WEIGHTS) -> "Network":
        """Read a timm ResNet from a folder, a `.safetensors` file or a Hugging Face name."""
        _require_extra()
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        path = Path(source)
        if not path.exists():
            path = _download(source)
        try:
            weights = load_file(path / _FILE if path.is_dir() else path)
            return cls.of(Path(source).name if Path(source).exists() else source, weights)
        except (OSError, SafetensorError, TypeError) as error:
            raise UsageError(f"{source}: no readable {_FILE} ({error})") from error

    @classmethod
    def of(cls, name: str, weights: Mapping[str, np.ndarray]) -> "Network":
        prefixes = ("conv1", *(f"layer{stage}." for stage in _STAGES))
        layers = sorted(
            key.removesuffix(".weight")
            for key, array in weights.items()
            if key.startswith(prefixes) and array.ndim == 4
        )
        kernels, biases = [], []
        try:
            for layer in ("conv1", "layer3.0.conv1", "layer3.0.conv2", *layers):
                norm = layer.replace("conv", "bn").replace("downsample.0", "downsample.1")
                scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
                kernels.append(weights[f"{layer}.weight"] * scale[:, None, None, None])
                biases.append(weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale)
        except KeyError as error:
            raise UsageError(
                f"{name} is not a ResNet in timm's layout, such as {DEFAULT_WEIGHTS}: it has no "
                f"{error.args[0]}"
            ) from None
        first, second = (weights[f"layer3.0.conv{n}.weight"] for n in (1, 2))
        if second.shape[1] != first.shape[0]:
            raise UsageError(f"{name} has grouped convolutions: use a plain ResNet")
        arrays = (tuple(each.astype(np.float32) for each in part[3:]) for part in (kernels, biases))
        return cls(name, tuple(layers), *arrays)

    @classmethod
    def load(cls, path: Path) -> "Network":
        header, arrays = read_archive(path, "network")
        parts = (tuple(arrays[f"{kind}/{name}"] for name in header["layers"]) for kind in "kb")
        return cls(header["name"], tuple(header["layers"]), *parts)

    def save(self, path: Path) -> None:
        """A file of its own, to hand the weights to the worker that trains."""
        arrays = {
            f"{kind}/{name}": array
            for kind, part in (("k", self.kernels), ("b", self.biases))
            for name, array in zip(self.layers, part, strict=True)
        }
        write_archive(path, "network", {"name": self.name, "layers": self.layers}, arrays)

    def describe(self, small: np.ndarray) -> list[np.ndarray]:
        """Features of a small image: (h/8, w/8, ·) and (h/16, w/16, ·), from stages 2 and 3."""
        rgb = small if small.ndim == 3 else cv2.cvtColor(small, cv2.COLOR_GRAY2RGB)
        outputs = self._request(rgb.shape).infer([rgb[None]], share_inputs=True)
        return [output[0] for output in outputs.to_tuple()]

    def _request(self, shape: tuple[int, ...]) -> Any:
        """Each thread runs the network on one core of its own."""
        local = self._local  # read once: two threads may each create it
        if getattr(local, "shape", None) != shape:
            local.request = _compile(self, shape).create_infer_request()
            local.shape = shape
        return local.request

    @cached_property
    def _local(self) -> threading.local:
        return threading.local()


def _compile(network: Network, shape: tuple[int, ...]) -> Any:
    _require_extra()
    # Importing OpenVINO reports the import to its maker, unless this module is unavailable.
    sys.modules.setdefault("openvino_telemetry", None)  # pyright: ignore[reportArgumentType]
    import openvino
    import openvino.opset13 as ops

    weights = dict(
        zip(network.layers, zip(network.kernels, network.biases, strict=True), strict=True)
    )

    def convolve(x: Any, layer: str, stride: int = 1) -> Any:
        kernel, bias = (np.array(array) for array in weights[layer])
        pads = [kernel.shape[2] // 2] * 2
        x = ops.convolution(x, ops.constant(kernel), [stride] * 2, pads, pads, [1, 1])
        return ops.add(x, ops.constant(bias.reshape(1, -1, 1, 1)))

    image = ops.parameter([1, *shape], np.float32)
    x = ops.divide(ops.subtract(image, _IMAGENET_MEAN), _IMAGENET_DEVIATION)
    x = ops.relu(convolve(ops.transpose(x, np.array([0, 3, 1, 2])), "conv1", 2))
    x = ops.max_pool(x, [2, 2], [1, 1], [1, 1], [1, 1], [3, 3]).output(0)
    outputs = []
    for stage in _STAGES:
        block = 0
        while f"{(name := f'layer{stage}.{block}')}.conv1" in weights:
            stride, bottleneck = 2 if stage > 1 and block == 0 else 1, f"{name}.conv3" in weights
            y = ops.relu(convolve(x, f"{name}.conv1", 1 if bottleneck else stride))
            y = convolve(y, f"{name}.conv2", stride if bottleneck else 1)
            if bottleneck:
                y = convolve(ops.relu(y), f"{name}.conv3")
            if f"{name}.downsample.0" in weights:
                x = convolve(x, f"{name}.downsample.0", stride)
            x, block = ops.relu(ops.add(y, x)), block + 1
        if stage > 1:
            pooled = ops.avg_pool(x, [1, 1], [1, 1], [1, 1], [3, 3], True)
            outputs.append(ops.transpose(pooled, np.array([0, 2, 3, 1])))
    # Full precision gives the same scores on every worker, whatever its processor.
    settings = {
        "INFERENCE_NUM_THREADS": 1,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    model = openvino.Model(outputs, [image])  # pyright: ignore[reportGeneralTypeIssues]
    return openvino.Core().compile_model(model, "CPU", settings)


def _download(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, _FILE))
    except Exception as error:  # the client raises many unrelated types, from three libraries
        raise UsageError(
            f"{name} is no folder here, and could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Download its {_FILE} on a machine that is online, and "
            "give the folder with --weights"
        ) from error


def _require_extra() -> None:
    if not is_installed():
        raise UsageError(f"the method deep needs OpenVINO: {INSTALL_HINT}")
