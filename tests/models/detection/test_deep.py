"""`deep` and `auto`. Only the first test needs pretrained weights."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.signal import correlate
from sparsight.models import Detector, Verdict
from sparsight.models.detection import choice, network
from sparsight.models.detection.network import Network
from sparsight.models.errors import UsageError


def random_resnet(width=8):
    """The least that has timm's layout: one block a stage."""
    rng, weights = np.random.default_rng(0), {}

    def add(convolution, norm, outputs, inputs, side):
        scale = (2 / (inputs * side**2)) ** 0.5
        weights[f"{convolution}.weight"] = rng.normal(0, scale, (outputs, inputs, side, side))
        for name, middle in (("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)):
            weights[f"{norm}.{name}"] = middle + rng.uniform(-0.2, 0.2, outputs)

    add("conv1", "bn1", width, 3, 7)
    for stage, (inputs, outputs) in enumerate(((1, 1), (1, 2), (2, 4)), start=1):
        name = f"layer{stage}.0"
        add(f"{name}.conv1", f"{name}.bn1", outputs * width, inputs * width, 3)
        add(f"{name}.conv2", f"{name}.bn2", outputs * width, outputs * width, 3)
        if stage > 1:
            add(f"{name}.downsample.0", f"{name}.downsample.1", outputs * width, inputs * width, 1)
    return {name: array.astype(np.float32) for name, array in weights.items()}


@pytest.fixture(scope="module")
def tiny():
    return Network.of("tiny", random_resnet())


def speckled(seed):
    """A coarse random texture, on which faint defects cannot be told from the grain."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(96, 96)), (0, 0), 1.5)
    return (128 + 130 * noise).clip(0, 255).astype(np.uint8)


def test_the_default_weights_find_a_defect_and_travel_in_the_file(
    little_part, little_good, tmp_path
):
    detector = Detector.train(little_good[:12], "deep")
    image = little_part.render(70, "melt", strength=0.6).image
    assert detector.inspect(little_good[30]).verdict is Verdict.PASS
    assert detector.inspect(image).verdict is Verdict.REJECT
    detector.save(tmp_path / "deep.tar")
    np.save(tmp_path / "image.npy", image)
    program = """if True:
        import sys, numpy
        from sparsight.models import Detector
        print(Detector.load("deep.tar").inspect(numpy.load("image.npy")).score)
        unwanted = ("torch", "huggingface_hub", "openvino_telemetry", "sqlalchemy", "celery")
        print([name for name in unwanted if sys.modules.get(name)])
    """
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == [str(detector.inspect(image).score), "[]"], done.stderr


def test_the_graph_is_a_resnet(tiny):
    weights = random_resnet()

    def layer(x, convolution, norm, stride=1):
        kernel = weights[f"{convolution}.weight"]
        padded = np.pad(x, ((0, 0), *[(kernel.shape[2] // 2,) * 2] * 2))
        y = np.array([correlate(padded, each, "valid")[0, ::stride, ::stride] for each in kernel])
        gain, bias, mean, variance = (
            weights[f"{norm}.{name}"][:, None, None]
            for name in ("weight", "bias", "running_mean", "running_var")
        )
        return (y - mean) / np.sqrt(variance + 1e-5) * gain + bias

    def windows(x):
        padded = np.pad(x, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
        return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))

    image = np.random.default_rng(0).random((32, 48, 3), np.float32)
    x = ((image - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(2, 0, 1)
    x = np.nanmax(windows(layer(x, "conv1", "bn1", 2).clip(0))[:, ::2, ::2], axis=(3, 4))
    expected = []
    for name, stride in (("layer1.0", 1), ("layer2.0", 2), ("layer3.0", 2)):
        y = layer(x, f"{name}.conv1", f"{name}.bn1", stride).clip(0)
        if stride == 2:
            x = layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2)
        x = (layer(y, f"{name}.conv2", f"{name}.bn2") + x).clip(0)
        expected.append(np.nanmean(windows(x), axis=(3, 4)).transpose(1, 2, 0))
    for found, wanted in zip(tiny.describe(image), expected[1:], strict=True):
        assert found == pytest.approx(wanted, abs=1e-3)


def test_weights_come_from_a_folder_and_survive_their_own_file(tiny, tmp_path):
    save_file(random_resnet(), tmp_path / "model.safetensors")
    Network.fetch(str(tmp_path)).save(tmp_path / "network.tar")
    image = np.random.default_rng(0).random((32, 32), np.float32)
    loaded = Network.load(tmp_path / "network.tar")
    assert np.array_equal(loaded.describe(image)[1], tiny.describe(image)[1])


def test_unusable_weights_say_what_to_do(tmp_path):
    with pytest.raises(UsageError, match=r"no readable model\.safetensors"):
        Network.fetch(str(tmp_path))
    save_file({"head.weight": np.zeros(3, np.float32)}, tmp_path / "model.safetensors")
    with pytest.raises(UsageError, match="not a ResNet"):
        Network.fetch(str(tmp_path))
    grouped = random_resnet()
    grouped["layer3.0.conv2.weight"] = grouped["layer3.0.conv2.weight"][:, :4]
    with pytest.raises(UsageError, match="grouped convolutions"):
        Network.of("resnext", grouped)
    with pytest.raises(UsageError, match="give the folder with --weights"):
        Network.fetch("not a/valid/name")


def test_deep_keeps_tiny_defects(part, good, tiny):
    detector = Detector.train(good[:12], "deep", network=tiny)
    image = part.render(92).image
    image[120:124, 250:254] -= 40
    [region] = detector.inspect(image).regions
    assert (region.x, region.y, region.width, region.height) == (250, 120, 4, 4)


def test_auto_takes_sparse_where_that_sees_the_planted_defects(little_good):
    detector = Detector.train(little_good[:20])
    assert detector.options.method == "sparse"
    assert "deep is not needed" in detector.report.choice
    assert detector.network is None


def test_auto_takes_deep_where_sparse_is_weak(tiny):
    detector = Detector.train([speckled(seed) for seed in range(16)], network=tiny)
    assert detector.options.method == "deep"
    assert "which is weak, and deep sees" in detector.report.choice
    assert "without being aligned" in detector.report.warnings[-1]


def test_without_the_extra_auto_says_so_and_deep_refuses(monkeypatch):
    for module in (choice, network):
        monkeypatch.setattr(module, "is_installed", lambda: False)
    images = [speckled(seed) for seed in range(8)]
    detector = Detector.train(images)
    assert detector.options.method == "sparse"
    assert (
        "weak, but deep could not be tried: install the extra with `pip" in detector.report.choice
    )
    with pytest.raises(UsageError, match=r"\.\[deep\]"):
        Detector.train(images, "deep")
