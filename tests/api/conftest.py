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


@pytest.fixture(scope="session")
def noise(tmp_path_factory):
    """Simulated frames with nothing in common, on which the method `paper` is unfit."""
    from sparsight.models.imaging.decoding import encode_image

    folder, rng = tmp_path_factory.mktemp("frames"), np.random.default_rng(0)
    for number in range(8):
        blocks = rng.integers(0, 256, (12, 16), np.uint8)
        (folder / f"{number}.png").write_bytes(encode_image(blocks.repeat(8, 0).repeat(8, 1)))
    return folder
