"""The networks, with random weights, against plain transcriptions of their layers."""

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.signal import correlate
from sparsight.models import Detector, Verdict
from sparsight.models.detection.network import Network
from sparsight.models.errors import UsageError


def random_weights(layers):
    """`layers` holds (convolution, norm, outputs, inputs, side)."""
    rng, weights = np.random.default_rng(0), {}
    for convolution, norm, outputs, inputs, side in layers:
        scale = (2 / (inputs * side**2)) ** 0.5
        weights[f"{convolution}.weight"] = rng.normal(0, scale, (outputs, inputs, side, side))
        for name, middle in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            weights[f"{norm}.{name}"] = middle + rng.uniform(-0.2, 0.2, outputs)
    return {name: array.astype(np.float32) for name, array in weights.items()}


def random_resnet(width=8):
    """The least that has timm's layout: one block a stage."""
    layers = [("conv1", "bn1", width, 3, 7)]
    for stage, (inputs, outputs) in enumerate(((1, 1), (1, 2), (2, 4)), start=1):
        name, inputs, outputs = f"layer{stage}.0", inputs * width, outputs * width
        layers.append((f"{name}.conv1", f"{name}.bn1", outputs, inputs, 3))
        layers.append((f"{name}.conv2", f"{name}.bn2", outputs, outputs, 3))
        if stage > 1:
            layers.append((f"{name}.downsample.0", f"{name}.downsample.1", outputs, inputs, 1))
    return random_weights(layers)


MOBILE_BLOCKS = (("1.0", 2), ("2.0", 2), ("2.1", 1), ("3.0", 2), ("4.0", 1), ("4.1", 1))


def random_mobilenet():
    layers = [
        ("conv_stem", "bn1", 8, 3, 3),
        ("blocks.0.0.conv_dw", "blocks.0.0.bn1", 8, 1, 3),
        ("blocks.0.0.conv_pw", "blocks.0.0.bn2", 8, 8, 1),
    ]
    for block, _ in MOBILE_BLOCKS:
        layers.append((f"blocks.{block}.conv_pw", f"blocks.{block}.bn1", 16, 8, 1))
        layers.append((f"blocks.{block}.conv_dw", f"blocks.{block}.bn2", 16, 1, 3))
        layers.append((f"blocks.{block}.conv_pwl", f"blocks.{block}.bn3", 8, 16, 1))
    return random_weights(layers)


IMAGE = np.random.default_rng(0).random((32, 48, 3), np.float32)
NORMALISED = ((IMAGE - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(2, 0, 1)


def layer(weights, x, convolution, norm, stride=1):
    kernel = weights[f"{convolution}.weight"]
    padded = np.pad(x, ((0, 0), *[(kernel.shape[2] // 2,) * 2] * 2))
    inputs = padded[:, None] if kernel.shape[1] == 1 else [padded] * len(kernel)
    y = np.array([correlate(*pair, "valid")[0] for pair in zip(inputs, kernel, strict=True)])
    gain, bias, mean, variance = (
        weights[f"{norm}.{name}"][:, None, None]
        for name in ("weight", "bias", "running_mean", "running_var")
    )
    return (y[:, ::stride, ::stride] - mean) / np.sqrt(variance + 1e-5) * gain + bias


def windows(x):
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))


def assert_describes(weights, ends):
    for found, end in zip(Network.of("tiny", weights).describe(IMAGE), ends, strict=True):
        wanted = np.nanmean(windows(end), axis=(3, 4)).transpose(1, 2, 0)
        assert found == pytest.approx(wanted, abs=1e-3)


def test_the_graph_is_a_resnet():
    weights, ends = random_resnet(), []
    x = layer(weights, NORMALISED, "conv1", "bn1", 2).clip(0)
    x = np.nanmax(windows(x)[:, ::2, ::2], axis=(3, 4))
    for name, stride in (("layer1.0", 1), ("layer2.0", 2), ("layer3.0", 2)):
        y = layer(weights, x, f"{name}.conv1", f"{name}.bn1", stride).clip(0)
        if stride == 2:
            x = layer(weights, x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        x = (layer(weights, y, f"{name}.conv2", f"{name}.bn2") + x).clip(0)
        ends.append(x)
    assert_describes(weights, ends[1:])


def test_the_graph_is_a_mobilenet():
    weights, ends = random_mobilenet(), {}
    x = layer(weights, NORMALISED, "conv_stem", "bn1", 2).clip(0, 6)
    x = layer(weights, x, "blocks.0.0.conv_dw", "blocks.0.0.bn1").clip(0, 6)
    x = layer(weights, x, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
    for block, stride in MOBILE_BLOCKS:
        name = f"blocks.{block}"
        y = layer(weights, x, f"{name}.conv_pw", f"{name}.bn1").clip(0, 6)
        y = layer(weights, y, f"{name}.conv_dw", f"{name}.bn2", stride).clip(0, 6)
        y = layer(weights, y, f"{name}.conv_pwl", f"{name}.bn3")
        x = ends[block] = y if block.endswith(".0") else x + y
    assert_describes(weights, [ends["2.1"], ends["4.1"]])


@pytest.mark.parametrize("weights", [random_resnet(), random_mobilenet()])
def test_weights_come_from_a_folder_and_survive_their_own_file(weights, tmp_path):
    save_file(weights, tmp_path / "model.safetensors")
    Network.fetch(str(tmp_path)).save(tmp_path / "network.tar")
    loaded = Network.load(tmp_path / "network.tar")
    assert np.array_equal(loaded.describe(IMAGE)[1], Network.of("tiny", weights).describe(IMAGE)[1])


def test_a_resnet_serves_in_place_of_the_default(little_part, little_good):
    detector = Detector.train(little_good[:12], "deep", network=Network.of("own", random_resnet()))
    assert detector.network.name == "own"
    assert detector.inspect(little_good[30]).verdict is Verdict.PASS
    assert (
        detector.inspect(little_part.render(70, "melt", strength=1).image).verdict is Verdict.REJECT
    )


def test_weights_that_cannot_be_had_say_what_to_do(tmp_path):
    with pytest.raises(UsageError, match=r"no readable model\.safetensors"):
        Network.fetch(str(tmp_path))
    with pytest.raises(UsageError, match="give the folder with --weights"):
        Network.fetch("not a/valid/name")


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ({"head.weight": np.zeros(3)}, ""),
        (random_mobilenet() | {"blocks.1.0.se.conv_reduce.weight": np.zeros(3)}, ""),
        ({k: v for k, v in random_resnet().items() if "layer3" not in k}, "no layer3.0.conv1"),
        ({k: v for k, v in random_mobilenet().items() if "2.1.bn2" not in k}, "no blocks.2.1.bn2"),
        (random_resnet() | {"layer3.0.conv2.weight": np.zeros((32, 4, 3, 3))}, "do not fit"),
    ],
)
def test_another_network_is_refused(weights, cause):
    with pytest.raises(UsageError, match=f"not a plain MobileNetV2 or ResNet.*{cause}"):
        Network.of("other", weights)


@pytest.mark.parametrize(("part", "value"), [("weight", 0), ("bias", np.nan), ("running_var", -1)])
def test_damaged_weights_are_refused(part, value):
    weights = random_mobilenet()
    weights[f"blocks.2.0.bn2.{part}"][:] = value
    with pytest.raises(UsageError, match="is damaged"):
        Network.of("weights", weights)
