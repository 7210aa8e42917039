"""What `deep` codes at each position: the middle layers of a small pretrained network.

The weights travel inside the recipe, and a worker downloads nothing.
"""

import os
import re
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
from .architectures import ARCHITECTURES, Architecture, architecture_of
from .runtime import compile_network

DEFAULT_WEIGHTS = "timm/mobilenetv2_100.ra_in1k"
INSTALL_HINT = 'install the extra with `pip install ".[deep]"`'

_FILE = "model.safetensors"
_TRIAL_SHAPE = (32, 32)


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
        """Read timm weights from a folder, a `.safetensors` file or a Hugging Face name."""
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
        names = [key.removesuffix(".weight") for key in weights]
        kinds = " or ".join(each.title for each in ARCHITECTURES)
        refusal = f"{name} is not a plain {kinds} in timm's layout, such as {DEFAULT_WEIGHTS}"
        kind = architecture_of(names)
        if kind is None or any(re.fullmatch(kind.foreign, each) for each in names):
            raise UsageError(refusal)
        layers = tuple(sorted(each for each in names if re.fullmatch(kind.used, each)))
        _require_extra()
        try:
            folded = [_fold(weights, layer, kind.norm_of(layer)) for layer in layers]
            network = cls(name, layers, *zip(*folded, strict=True))
            network.describe(np.zeros(_TRIAL_SHAPE, np.float32))
        except KeyError as error:
            raise UsageError(f"{refusal}: it has no {error.args[0]}") from None
        except (RuntimeError, ValueError) as error:
            raise UsageError(f"{refusal}: its layers do not fit each other") from error
        if not all(
            kernel.any() and np.isfinite(kernel.sum() + bias.sum()) for kernel, bias in folded
        ):
            raise UsageError(f"{name} is damaged: a layer's weights are all zero, or not numbers")
        return network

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

    @property
    def architecture(self) -> Architecture:
        kind = architecture_of(self.layers)
        if kind is None:
            raise UsageError(f"{self.name} needs a later version of Sparsight")
        return kind

    def describe(self, small: np.ndarray) -> list[np.ndarray]:
        """Features of a small image: (h/8, w/8, ·) and (h/16, w/16, ·)."""
        rgb = small if small.ndim == 3 else cv2.cvtColor(small, cv2.COLOR_GRAY2RGB)
        outputs = self._request(rgb.shape).infer([rgb[None]], share_inputs=True)
        return [output[0] for output in outputs.to_tuple()]

    def _request(self, shape: tuple[int, ...]) -> Any:
        """Each thread runs the network on one core of its own."""
        local = self._local  # read once: two threads may each create it
        if getattr(local, "shape", None) != shape:
            _require_extra()
            layers = dict(
                zip(self.layers, zip(self.kernels, self.biases, strict=True), strict=True)
            )
            local.request = compile_network(self.architecture, layers, shape).create_infer_request()
            local.shape = shape
        return local.request

    @cached_property
    def _local(self) -> threading.local:
        return threading.local()


@np.errstate(all="ignore")
def _fold(weights: Mapping[str, np.ndarray], layer: str, norm: str) -> tuple[np.ndarray, ...]:
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    kernel = weights[f"{layer}.weight"] * scale[:, None, None, None]
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    return kernel.astype(np.float32), bias.astype(np.float32)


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
