"""`deep` and `auto`, with the default weights."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from sparsight.models import Detector, Verdict
from sparsight.models.detection import network
from sparsight.models.detection.training import choice
from sparsight.models.errors import UsageError


def speckled(seed):
    """A coarse random texture, on which faint defects cannot be told from the grain."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(96, 96)), (0, 0), 1.5)
    return (128 + 260 * noise).clip(0, 255).astype(np.uint8)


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
        unwanted += ("sklearn", "sparsight.models.detection.training")
        print([name for name in unwanted if sys.modules.get(name)])
    """
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == [str(detector.inspect(image).score), "[]"], done.stderr


def test_deep_keeps_tiny_defects(part, good):
    detector = Detector.train(good, "deep")
    image = part.render(92).image
    image[120:124, 250:254] -= 40
    [region] = detector.inspect(image).regions
    assert (region.x, region.y, region.width, region.height) == (250, 120, 4, 4)


def test_auto_takes_sparse_where_that_finds_the_test_defects(little_good):
    detector = Detector.train(little_good[:20])
    assert detector.options.method == "sparse"
    assert "deep is not needed" in detector.report.choice
    assert detector.network is None


def test_auto_takes_deep_where_sparse_is_weak_and_keeps_to_the_time_budget():
    detector = Detector.train([speckled(seed) for seed in range(16)], time_budget_ms=0)
    assert detector.options.method == "deep"
    assert "The method deep found" in detector.report.choice
    assert "was not tried: the time budget is zero" in detector.report.choice
    assert "not aligned" in detector.report.part


def test_a_stronger_network_is_tried_where_the_default_is_weak(monkeypatch):
    quick = network.Network.fetch()
    monkeypatch.setattr(choice, "STRONGER_WEIGHTS", quick.name)
    images = [speckled(seed) for seed in range(8)]
    tried = Detector.train(images, "deep", network=quick, time_budget_ms=10**6)
    assert "as well, it found" in tried.report.choice
    hurried = Detector.train(images, "deep", network=quick, time_budget_ms=1e-3)
    assert "--time-budget-ms is 0.001" in hurried.report.choice
    assert hurried.network.stronger is None


def test_without_the_extra_auto_says_so_and_deep_refuses(monkeypatch):
    monkeypatch.setattr(network, "is_installed", lambda: False)
    images = [speckled(seed) for seed in range(8)]
    detector = Detector.train(images)
    assert detector.options.method == "sparse"
    assert "deep may find more, but could not be tried" in detector.report.choice
    assert "needs the extra" in detector.report.findings[0].next_step
    with pytest.raises(UsageError, match=r"\.\[deep\]"):
        Detector.train(images, "deep")
