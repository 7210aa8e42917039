"""A pretrained network, whose middle layers describe each cell for `deep`.

The weights travel inside the recipe, and a worker that inspects downloads nothing.
"""

import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..archive import read_archive, write_archive
from ..errors import UsageError
from .backbones.architecture import Architecture, Layers, Weights
from .backbones.convolutional import MOBILENET, RESNET
from .backbones.onnx import ONNX, onnx_weights
from .backbones.runtime import compile_network
from .backbones.transformer import DINOV2
from .stored import stored

ARCHITECTURES = (MOBILENET, RESNET, DINOV2, ONNX)
DEFAULT_WEIGHTS = "timm/mobilenetv2_100.ra_in1k"
STRONGER_WEIGHTS = "timm/vit_small_patch14_dinov2.lvd142m"
INSTALL_HINT = 'install the extra with `pip install ".[deep]"`'

_REVISIONS = {
    DEFAULT_WEIGHTS: "5afa12513b048c79b9147a5d210e9bdc50035481",
    STRONGER_WEIGHTS: "4610ca143709d58a633b6397a74412c2c3842454",
}
_FILE = "model.safetensors"
_TRIAL_CANVAS = (64, 64)


def is_installed() -> bool:
    return all(find_spec(module) for module in ("openvino", "safetensors", "huggingface_hub"))


@stored("network", "name layers kernels biases stronger")
@dataclass(frozen=True, eq=False)
class Network:
    """Layers by their timm names, each with its normalisation folded in."""

    name: str
    layers: tuple[str, ...]
    kernels: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    stronger: "Network | None" = None
    """A second, slower network, whose features are used beside this one's."""

    @classmethod
    def fetch(cls, source: str = DEFAULT_WEIGHTS) -> "Network":
        """Read timm weights (a Hugging Face name, a folder or a file), or a `.onnx` file."""
        _require_extra()
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        path = Path(source)
        name, is_onnx = path.name if path.exists() else source, path.suffix.lower() == ".onnx"
        if not path.exists() and not is_onnx:
            path = _download(source)
        try:
            if is_onnx:
                return cls.of(name, onnx_weights(path.read_bytes()))
            return cls.of(name, load_file(path / _FILE if path.is_dir() else path))
        except (OSError, SafetensorError, TypeError) as error:
            wanted = "ONNX file" if is_onnx else _FILE
            raise UsageError(f"{source}: no readable {wanted} ({error})") from error

    @classmethod
    def of(cls, name: str, weights: Weights) -> "Network":
        kind = _architecture_of(key.removesuffix(".weight") for key in weights)
        refusal = (
            f"{name} is not an ONNX network from one RGB image to maps of features"
            if kind is ONNX
            else f"{name} is not a plain MobileNetV2, ResNet or DINOv2 in timm's layout, such as "
            f"{DEFAULT_WEIGHTS}"
        )
        if kind is None:
            raise UsageError(refusal)
        _require_extra()
        try:
            layers = kind.read(weights)
            kernels, biases = zip(*layers.values(), strict=True)
            network = cls(name, tuple(layers), kernels, biases)
            network.describe(np.zeros(network.input_shape(_TRIAL_CANVAS), np.float32))
        except KeyError as error:
            raise UsageError(f"{refusal}: it has no {error.args[0]}") from None
        except ValueError as error:
            raise UsageError(f"{refusal}: {error}") from error
        except RuntimeError as error:
            raise UsageError(f"{refusal}: its layers do not fit each other") from error
        if not all(k.any() and np.isfinite(k.sum() + b.sum()) for k, b in layers.values()):
            raise UsageError(f"{name} is damaged: a layer's weights are all zero, or not numbers")
        return network

    @staticmethod
    def joined(members: "Sequence[Network]") -> "Network | None":
        """The reverse of `members`."""
        return replace(members[0], stronger=Network.joined(members[1:])) if members else None

    @classmethod
    def load(cls, path: Path) -> "Network":
        header, arrays = read_archive(path, "network")
        members = []
        for place, each in enumerate([header, *header.get("beside", ())]):
            layers, prefix = tuple(each["layers"]), "+" * place
            parts = (tuple(arrays[f"{prefix}{kind}/{name}"] for name in layers) for kind in "kb")
            members.append(cls(each["name"], layers, next(parts), next(parts)))
        return replace(members[0], stronger=cls.joined(members[1:]))

    def save(self, path: Path) -> None:
        """A file of its own, to hand the weights to the worker that trains."""
        arrays = {
            f"{'+' * place}{kind}/{name}": array
            for place, member in enumerate(self.members)
            for name, pair in member._layers.items()
            for kind, array in zip("kb", pair, strict=True)
        }
        first, *others = ({"name": each.name, "layers": each.layers} for each in self.members)
        write_archive(path, "network", first | {"beside": others}, arrays)

    @cached_property
    def members(self) -> "tuple[Network, ...]":
        """This network and the stronger one, each by itself."""
        if self.stronger is None:
            return (self,)
        return replace(self, stronger=None), *self.stronger.members

    @property
    def architecture(self) -> Architecture:
        kind = _architecture_of(self.layers)
        if kind is None:
            raise UsageError(f"{self.name} needs a later version of Sparsight")
        return kind

    @property
    def smooth(self) -> bool:
        return self.architecture.smooth

    def input_shape(self, canvas: tuple[int, int]) -> tuple[int, int]:
        return self.architecture.input_shape(self._layers, canvas)

    def describe(self, picture: np.ndarray) -> list[np.ndarray]:
        """Arrays of (height, width, features) for a float32 picture, finest first."""
        rgb = picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
        outputs = self._request((rgb.shape[0], rgb.shape[1])).infer([rgb[None]], share_inputs=True)
        return sorted((output[0] for output in outputs.to_tuple()), key=lambda each: -len(each))

    def _request(self, shape: tuple[int, int]) -> Any:
        """Each thread runs the network on one core of its own."""
        local = self._local  # read once: two threads may each create it
        if getattr(local, "shape", None) != shape:
            _require_extra()
            model = compile_network(self.architecture, self._layers, shape)
            local.request, local.shape = model.create_infer_request(), shape
        return local.request

    @property
    def _layers(self) -> Layers:
        return dict(zip(self.layers, zip(self.kernels, self.biases, strict=True), strict=True))

    @cached_property
    def _local(self) -> threading.local:
        return threading.local()


def _architecture_of(layers: Iterable[str]) -> Architecture | None:
    names = set(layers)
    return next((each for each in ARCHITECTURES if each.stem in names), None)


def _download(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, _FILE, revision=_REVISIONS.get(name)))
    except Exception as error:  # the client raises many unrelated types, from three libraries
        raise UsageError(
            f"{name} is no folder here, and could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Download its {_FILE} on a machine that is online, and "
            "give the folder with --weights"
        ) from error


def _require_extra() -> None:
    if not is_installed():
        raise UsageError(f"the method deep needs OpenVINO: {INSTALL_HINT}")
