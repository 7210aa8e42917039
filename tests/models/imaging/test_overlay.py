import numpy as np
import pytest
from sparsight.models.detection.records import Inspection, Region, Verdict
from sparsight.models.imaging.lettering import text_plate
from sparsight.models.imaging.overlay import (
    BLACK,
    ORANGE,
    WHITE,
    draw_heat,
    draw_overlay,
    to_display,
)

IMAGE = np.full((300, 400), 120, np.uint8)


def plate(text, **options):
    return text_plate(text, size_px=14, ink=WHITE, paper=BLACK, max_width_px=200, **options)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_deep_data_is_shown_at_its_own_bit_depth(bits):
    image = (np.array([[0, 64, 160]]) << bits - 8).astype(np.uint16)
    assert np.abs(to_display(image)[0, :, 1].astype(int) - [0, 64, 160]).max() <= 1


def test_the_heat_scale_is_fixed_and_turns_warm_at_the_limit():
    heat = np.array([[-2, 0, 0.45, 0.8, 0.999, 1.0, 3, np.inf]], np.float32)
    colours = draw_heat(IMAGE[:1, :8], heat)[0].astype(int)
    assert np.sign(colours[:, 0] - colours[:, 2]).tolist() == [0, 0, 0, -1, -1, 1, 1, 1]
    assert np.array_equal(draw_heat(IMAGE[:1, :4], heat[:, :4])[0], colours[:4])


def test_one_hot_pixel_shows_in_a_thumbnail():
    for x in range(200, 210):
        heat = np.zeros(IMAGE.shape, np.float32)
        heat[x - 50, x] = 2
        assert draw_heat(IMAGE, heat, scale=0.11)[..., 0].max() > 180


def test_a_box_surrounds_its_region_and_the_verdict_moves_out_of_its_way():
    image = np.dstack([IMAGE] * 3)
    inspection = Inspection(Verdict.REJECT, 2, (Region(10, 6, 20, 10, 200, 2, "melt"),))
    picture = draw_overlay(image, None, inspection)
    assert tuple(picture[10, 8]) == tuple(picture[0, -1]) == ORANGE
    assert (picture[8:14, 12:28] == 120).all()
    assert (image == 120).all()


@pytest.mark.parametrize("shape", [(32, 32), (40, 900), (900, 40)])
@pytest.mark.parametrize("max_side_px", [None, 16, 5000])
def test_any_shape_takes_long_text_and_a_whole_frame_region(shape, max_side_px):
    region = Region(0, 0, shape[1], shape[0], 1, np.inf, "部品 \udc80\0" * 5)
    inspection = Inspection(Verdict.REJECT, np.inf, (region,), "the frame is black " * 3)
    image, heat = np.zeros(shape, np.uint16), np.ones(shape, np.float32)
    picture = draw_overlay(image, heat, inspection, max_side_px=max_side_px)
    assert (picture.dtype, picture.shape[2]) == (np.uint8, 3)
    assert max(picture.shape[:2]) == min(max(shape), max_side_px or 900)


def test_names_in_other_scripts_stay_distinct():
    names = ["??", "ße", "ρω", "ца", "部品", "傷痕"]
    assert len({plate(name).tobytes() for name in names}) == len(names)
    assert plate("ρω").shape[1] < 40


def test_long_text_wraps_within_its_width():
    lines = plate("the frame is badly blurred " * 9, max_lines=3)
    assert lines.shape[0] == 3 * plate("one").shape[0]
    assert lines.shape[1] <= 200


@pytest.mark.parametrize(
    ("zero", "unit", "gap", "dtype"), [(32768, 200, 0, "u2"), (-3, 1, np.nan, "f4")]
)
def test_height_maps_are_shown_with_contrast(zero, unit, gap, dtype):
    heights = np.full((200, 200), float(zero))
    heights[50:150, 50:150] += 2 * unit
    heights[60:64, 60:64] -= 0.4 * unit
    heights[:, :8], heights[0, -1] = gap, 30 * unit + zero
    image = heights.astype(dtype)
    picture = to_display(image)[..., 0].astype(int)
    nothing, floor, dent, top = picture[[9, 20, 61, 99], [0, 20, 61, 99]]
    assert nothing == 0
    assert min(floor, dent - floor, top - dent) > 30
    assert draw_heat(image, None, scale=0.25)[25, 25, 0] == top


@pytest.mark.parametrize("value", [np.nan, np.inf, 0, 1e38])
def test_a_float_image_without_a_range_is_shown_flat(value):
    assert np.ptp(to_display(np.full((9, 9), value, np.float32))) == 0
