"""`deep` and `auto`, with the default weights."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from sparsight.models import Detector, Verdict
from sparsight.models.detection import choice, network
from sparsight.models.errors import UsageError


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


def test_deep_keeps_tiny_defects(part, good):
    detector = Detector.train(good[:12], "deep")
    image = part.render(92).image
    image[120:124, 250:254] -= 40
    [region] = detector.inspect(image).regions
    assert (region.x, region.y, region.width, region.height) == (250, 120, 4, 4)


def test_auto_takes_sparse_where_that_sees_the_planted_defects(little_good):
    detector = Detector.train(little_good[:20])
    assert detector.options.method == "sparse"
    assert "deep is not needed" in detector.report.choice
    assert detector.network is None


def test_auto_takes_deep_where_sparse_is_weak():
    detector = Detector.train([speckled(seed) for seed in range(16)])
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


def test_a_region_of_interest_gives_a_texture_no_fixed_pose():
    images, roi = [speckled(seed) for seed in range(10)], np.zeros((96, 96), bool)
    roi[16:80, 16:80] = True
    plain, within = (Detector.train(images, "deep", roi=each) for each in (None, roi))
    books = [each._learned.model.local.codebooks[0] for each in (plain, within)]
    assert (books[0].reach, books[0].pooling_cells) == (books[1].reach, books[1].pooling_cells)
