from dataclasses import replace

import cv2
import numpy as np
import pytest
from sparsight.models.errors import UsageError
from sparsight.models.imaging.simulator import DEFECT_TYPES, Conditions, SimulatedPart

NOMINAL = Conditions()


@pytest.fixture(scope="module")
def part():
    return SimulatedPart((200, 240), seed=1)


def test_a_shot_depends_on_its_seed_and_index_alone(part):
    other = part.render(4).image
    image = part.render(3, "scuff").image
    assert np.array_equal(image, SimulatedPart((200, 240), seed=1).render(3, "scuff").image)
    assert not np.array_equal(image, SimulatedPart((200, 240), seed=2).render(3, "scuff").image)
    assert not np.array_equal(part.render(3).image, other)


@pytest.mark.parametrize("shape", [(32, 32), (64, 64), (301, 90), (101, 400)])
@pytest.mark.parametrize("defect", DEFECT_TYPES)
def test_the_mask_is_where_the_defect_changed_the_picture(shape, defect):
    part = SimulatedPart(shape)
    moved = Conditions(shift_x_px=0.02 * shape[1], turn_deg=3)
    for index in range(4):
        shot, good = part.render(index, defect, moved, strength=1), part.render(index, None, moved)
        assert (shot.image.shape, shot.image.dtype) == (shape, np.uint8)
        assert not good.mask.any()
        change = np.abs(shot.image.astype(int) - good.image)
        near = cv2.dilate(shot.mask.astype(np.uint8), np.ones((7, 7))) > 0
        assert change[shot.mask].mean() > 20
        assert change[~near].max() < 20


def test_defects_range_from_faint_to_plain(part):
    contrasts = []
    for index in range(40):
        shot = part.render(index, "melt")
        contrasts.append(
            np.abs(shot.image.astype(int) - part.render(index).image)[shot.mask].mean()
        )
    assert min(contrasts) < 6 < 35 < max(contrasts)


def test_conditions_set_the_light(part):
    nominal = part.render(0, None, NOMINAL).image
    bright = part.render(0, None, replace(NOMINAL, exposure=1.3)).image
    assert bright.mean() / nominal.mean() == pytest.approx(1.3, abs=0.01)
    assert (bright == 255).mean() < 1e-4
    tilted = part.render(0, None, replace(NOMINAL, light_tilt_x=0.2)).image
    assert tilted[:, -4:].mean() / nominal[:, -4:].mean() == pytest.approx(1.2, abs=0.02)


def test_conditions_set_the_pose(part):
    nominal = part.render(0, None, NOMINAL).image
    moved = part.render(0, None, Conditions(shift_x_px=4, shift_y_px=-3)).image
    assert np.abs(moved[:-3, 4:].astype(int) - nominal[3:, :-4]).mean() < 3
    square = SimulatedPart((96, 96))
    turned = square.render(0, None, Conditions(turn_deg=90)).image
    clockwise = np.rot90(square.render(0, None, NOMINAL).image, -1)
    assert np.abs(turned.astype(int) - clockwise).mean() < 3


def test_bad_requests_are_named(part):
    with pytest.raises(UsageError, match="melt, plus_metal, scuff"):
        part.render(0, "dent")
    with pytest.raises(UsageError, match="8×8"):
        SimulatedPart((8, 8))
