"""The networks, with random weights, against plain transcriptions of their layers."""

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.signal import correlate
from scipy.special import erf, softmax
from sparsight.models import Detector, Verdict
from sparsight.models.detection.network import Network
from sparsight.models.detection.scorers.patch.levels import condensed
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
        assert condensed(found, 1, None) == pytest.approx(wanted, abs=1e-3)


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
    with pytest.raises(UsageError, match=f"not a plain MobileNetV2, ResNet or DINOv2.*{cause}"):
        Network.of("other", weights)


@pytest.mark.parametrize(("part", "value"), [("weight", 0), ("bias", np.nan), ("running_var", -1)])
def test_damaged_weights_are_refused(part, value):
    weights = random_mobilenet()
    weights[f"blocks.2.0.bn2.{part}"][:] = value
    with pytest.raises(UsageError, match="is damaged"):
        Network.of("weights", weights)


def random_dinov2(length=128):
    rng, shapes = np.random.default_rng(0), {"patch_embed.proj": (length, 3, 14, 14)}
    weights = {"pos_embed": rng.normal(size=(1, 10, length))}
    weights["cls_token"] = rng.normal(size=(1, 1, length))
    for block in (f"blocks.{number}" for number in range(8)):
        shapes |= {f"{block}.norm1": (length,), f"{block}.norm2": (length,)}
        shapes |= {f"{block}.attn.qkv": (3 * length, length), f"{block}.attn.proj": (length,) * 2}
        shapes |= {f"{block}.mlp.fc1": (32, length), f"{block}.mlp.fc2": (length, 32)}
        weights |= {f"{block}.ls{n}.gamma": rng.uniform(0.5, 1, length) for n in (1, 2)}
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = rng.normal(len(shape) == 1, 0.1, shape)
        weights[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])
    return {name: array.astype(np.float32) for name, array in weights.items()}


def test_the_graph_is_a_dinov2():
    weights, image = random_dinov2(), np.random.default_rng(0).random((42, 42, 3), np.float32)

    def normed(x):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)

    def apply(x, name):
        kernel, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return (
            normed(x) * kernel if "norm" in name else x @ kernel.reshape(len(bias), -1).T
        ) + bias

    cells = ((image - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).reshape(3, 14, 3, 14, 3)
    x = apply(cells.transpose(0, 2, 4, 1, 3).reshape(9, -1), "patch_embed.proj")
    x = np.vstack([weights["cls_token"][0], x]) + weights["pos_embed"][0]
    for block in (f"blocks.{number}" for number in range(8)):
        qkv = apply(apply(x, f"{block}.norm1"), f"{block}.attn.qkv")
        q, k, v = qkv.reshape(10, 3, 2, 64).transpose(1, 2, 0, 3)
        mixed = np.hstack(softmax(q @ k.swapaxes(1, 2) / 8, axis=2) @ v)
        x = x + weights[f"{block}.ls1.gamma"] * apply(mixed, f"{block}.attn.proj")
        hidden = apply(apply(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        hidden = hidden * (1 + erf(hidden / 2**0.5)) / 2
        x = x + weights[f"{block}.ls2.gamma"] * apply(hidden, f"{block}.mlp.fc2")
    [found] = Network.of("tiny", weights).describe(image)
    assert found.reshape(9, -1) == pytest.approx(normed(x)[1:], abs=2e-3)


def test_two_networks_serve_together_and_travel_together(little_part, little_good, tmp_path):
    both = Network.joined([Network.of("a", random_mobilenet()), Network.of("b", random_dinov2())])
    both.save(tmp_path / "network.tar")
    network = Network.load(tmp_path / "network.tar")
    Detector.train(little_good[:12], "deep", network=network).save(tmp_path / "deep.tar")
    detector = Detector.load(tmp_path / "deep.tar")
    assert [each.name for each in detector.network.members] == ["a", "b"]
    assert detector.report.weights == "a and b"
    assert detector.inspect(little_part.render(70, "melt", strength=1).image).regions


def write_onnx(path, sides, last="Relu"):
    from onnx import TensorProto, helper, numpy_helper

    kernel = np.random.default_rng(0).normal(0, 0.1, (12, 3, 8, 8)).astype(np.float32)
    nodes = [
        helper.make_node("Conv", ["image", "kernel"], ["cells"], strides=[8, 8]),
        helper.make_node(last, ["cells"], ["features"]),
    ]
    graph = helper.make_graph(
        nodes,
        "own",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, *sides])],
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(kernel, "kernel")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    path.write_bytes(model.SerializeToString())
    return kernel


@pytest.mark.parametrize("sides", [("h", "w"), (64, 96)])
def test_a_users_onnx_network_serves(sides, little_part, little_good, tmp_path):
    kernel = write_onnx(tmp_path / "own.onnx", sides)
    network = Network.fetch(str(tmp_path / "own.onnx"))
    wanted = np.einsum("cyixj,ocij->yxo", NORMALISED.reshape(3, 4, 8, 6, 8), kernel).clip(0)
    assert network.describe(IMAGE)[0] == pytest.approx(wanted, abs=1e-3)
    Detector.train(little_good[:12], "deep", network=network).save(tmp_path / "deep.tar")
    (tmp_path / "own.onnx").unlink()
    detector = Detector.load(tmp_path / "deep.tar")
    assert detector.inspect(little_good[30]).verdict is Verdict.PASS
    assert detector.inspect(little_part.render(70, "melt", strength=1).image).regions


def test_an_onnx_file_that_gives_no_maps_is_refused(tmp_path):
    write_onnx(tmp_path / "labels.onnx", (64, 64), "Flatten")
    with pytest.raises(UsageError, match=r"not an ONNX network.*\(1, channels, height, width\)"):
        Network.fetch(str(tmp_path / "labels.onnx"))
    (tmp_path / "text.onnx").write_text("no network")
    with pytest.raises(UsageError, match="not an ONNX network"):
        Network.fetch(str(tmp_path / "text.onnx"))
    with pytest.raises(UsageError, match="no readable ONNX file"):
        Network.fetch(str(tmp_path / "missing.onnx"))
