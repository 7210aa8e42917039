"""Height maps, line-scan strips and frames that lost rows."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sparsight.models import Detector, Verdict
from sparsight.models.detection.preprocess.image_format import ImageFormat
from sparsight.models.errors import ImageError


def height_mm(seed, dent_mm=0.0):
    z = np.zeros((128, 128), np.float32)
    z[20:108, 20:108], z[50:80, 50:80] = 1.5, 2.0
    z[32:40, 32:40] -= dent_mm
    return z + np.random.default_rng(seed).normal(0, 0.003, z.shape).astype(np.float32)


def with_gaps(z):
    z[:, :3] = z[60, 30] = np.nan
    return z


@pytest.mark.parametrize(
    "saved",
    [lambda z: (32768 + z / 0.005).astype(np.uint16), with_gaps, lambda z: z - np.float32(400)],
)
def test_a_shallow_dent_in_a_height_map_is_found(saved, tmp_path):
    Detector.train([saved(height_mm(n)) for n in range(20)], "sparse").save(tmp_path / "part")
    detector, sound = Detector.load(tmp_path / "part"), saved(height_mm(50))
    assert detector.inspect(sound).verdict is Verdict.PASS
    explanation = detector.explain(saved(height_mm(50, 0.05)))
    [region] = explanation.inspection.regions
    assert (region.x, region.y, region.width) == pytest.approx((32, 32, 8), abs=1)
    assert explanation.reconstruction.dtype == sound.dtype
    step = abs(float(sound[60, 60]) - float(sound[45, 45]))
    assert float(explanation.reconstruction[35, 35]) == pytest.approx(sound[35, 35], abs=step / 20)


@pytest.mark.parametrize("no_data", [-9999, -32768, np.finfo(np.float32).min])
def test_a_number_that_stands_for_no_data_is_read_as_nan(no_data):
    plain = with_gaps(height_mm(0))
    numbered = np.nan_to_num(plain, nan=no_data)
    form = ImageFormat.of([numbered])
    assert form == ImageFormat.of([plain])
    assert np.array_equal(form.conform(numbered), form.conform(plain))


def test_a_bright_colour_photo_is_not_scaled_like_a_height_map():
    photo = np.random.default_rng(0).integers(2400, 2600, (64, 64, 3), np.uint16)
    assert np.array_equal(ImageFormat.of([photo]).conform(photo), photo)


def test_zeros_far_from_a_height_maps_values_do_not_flatten_it():
    def saved(z):
        z += 400
        z[:, :6] = 0
        return z

    detector = Detector.train([saved(height_mm(n)) for n in range(12)], "sparse")
    assert detector.inspect(saved(height_mm(50))).verdict is Verdict.PASS
    assert detector.inspect(saved(height_mm(50, 0.1))).verdict is Verdict.REJECT


def test_a_hole_without_data_on_the_part_does_not_pass():
    detector, holed = Detector.train([height_mm(n) for n in range(12)], "sparse"), height_mm(50)
    holed[85:95, 30:40] = np.nan
    assert detector.inspect(holed).verdict is Verdict.REJECT
    assert detector.inspect(holed * np.nan).verdict is Verdict.REJECT
    with pytest.raises(ImageError, match="for floating-point images"):
        detector.inspect(np.zeros(holed.shape, np.uint16))


def strip(length, seed):
    noise = np.random.default_rng(seed).normal(0, 3, (length, 64))
    return (140 + 20 * np.sin(np.arange(64) / 9) + noise).astype(np.uint8)


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("step", [0, 15])
def test_a_strip_takes_any_length(across, step):
    def laid(image):
        return image.T if across else image

    detector = Detector.train([laid(strip(800 - step * n, n)) for n in range(16)], "sparse")
    for length, row in ((100, 50), (1500, 240), (1500, 1490)):
        assert detector.inspect(laid(strip(length, 99))).verdict is Verdict.PASS
        explanation = detector.explain(laid(cv2.circle(strip(length, 99), (30, row), 4, 70, -1)))
        [region] = explanation.inspection.regions
        assert (region.x if across else region.y) == pytest.approx(row - 4, abs=2)
        assert laid(explanation.heat)[row, 30] > 1
        assert explanation.mask.shape == explanation.reconstruction.shape == explanation.heat.shape
    view = detector.view(laid(strip(700, 98)))
    assert laid(detector.levels(view, detector.code(view, 1.0))).shape == (700, 64)
    with pytest.raises(ImageError, match="strips that are 64 pixels across"):
        detector.inspect(laid(strip(800, 99)[:, :40]))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(32, 900), st.integers(32, 200), st.sampled_from([0, 1]))
def test_tiles_cover_every_pixel_of_a_strip(length, tile, axis):
    image = np.random.default_rng(0).integers(0, 255, (length, 40), np.uint8).swapaxes(0, axis)
    form = ImageFormat(image.shape, False, 8, 255).for_strips(axis, tile)
    assert np.array_equal(form.stitched(*zip(*form.tiles(image), strict=True)), image)


def test_rows_that_the_camera_lost_are_the_frames_fault(part, sparse):
    image = part.render(70).image
    image[200:203] = 0
    assert "3 rows of the frame are black" in sparse.with_limit(100).inspect(image).reason
