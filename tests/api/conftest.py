import numpy as np
import pytest


@pytest.fixture
def weights_file(tmp_path):
    """A tiny ResNet with random weights, in timm's layout."""
    safetensors = pytest.importorskip("safetensors.numpy")
    rng, weights = np.random.default_rng(0), {}
    blocks = [f"layer{stage}.0" for stage in (1, 2, 3)]
    layers = {"conv1": (3, 7)} | {f"{b}.conv{n}": (8, 3) for b in blocks for n in (1, 2)}
    for layer, (inputs, side) in (layers | {f"{b}.downsample.0": (8, 1) for b in blocks}).items():
        weights[f"{layer}.weight"] = rng.normal(0, 0.2, (8, inputs, side, side))
        norm = layer.replace("conv", "bn").replace("downsample.0", "downsample.1")
        for name, value in {
            "weight": 1.0,
            "bias": 0.1,
            "running_mean": 0.0,
            "running_var": 1.0,
        }.items():
            weights[f"{norm}.{name}"] = np.full(8, value)
    safetensors.save_file(weights, tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"
