import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.filters import threshold_otsu
from sparsight.models.defects.blob import standing_out
from sparsight.models.defects.crops import crops_of_labels, cut_crop, label_regions
from sparsight.models.defects.features import FEATURE_NAMES, extract_features
from sparsight.models.defects.records import FALSE_ALARM
from sparsight.models.detection.records import Region
from sparsight.models.errors import ImageError

SIDES = st.sampled_from([1, 2, 3, 7, 40, 131, 700])


def named(crop):
    return dict(zip(FEATURE_NAMES, extract_features(crop), strict=True))


@settings(max_examples=60)
@given(SIDES, SIDES, st.sampled_from([1, 2, 256]), st.booleans())
def test_any_crop_has_finite_features(height, width, levels, colour):
    shape = (height, width, 3) if colour else (height, width)
    features = extract_features(np.random.default_rng(0).integers(levels, size=shape, dtype="u1"))
    assert features.shape == (len(FEATURE_NAMES),)
    assert np.isfinite(features).all()


def test_depth_and_channels_of_the_file_do_not_matter(examples):
    crop = examples[0].image
    features = extract_features(crop)
    assert np.array_equal(extract_features(np.dstack([crop] * 3)), features)
    assert np.array_equal(extract_features(crop.astype(np.uint16) * 257), features)


def test_blobs_are_cut_at_otsus_threshold():
    levels = np.random.default_rng(0).gamma(2, 6, (30, 30)).clip(0, 62).astype(np.uint8)
    strength = levels.astype(np.float32) + 0.5
    strength[0, 0], levels[0, 0] = 62.94, 62  # makes a level of each whole number
    marked = standing_out(strength, np.ones_like(strength))
    assert np.array_equal(marked, levels > threshold_otsu(levels))


def test_a_planted_bar_is_measured():
    crop = np.full((40, 60), 100, np.uint8)
    crop[17:23, 10:50] = 40
    features = named(crop)
    # The axes of the ellipse that has a bar's moments are 2/√3 of its sides.
    assert np.exp(features["dark_log_length"]) == pytest.approx(40 * 1.155, rel=0.1)
    assert np.exp(features["dark_log_breadth"]) == pytest.approx(6 * 1.155, rel=0.1)
    assert features["centre_polarity"] < -0.9
    assert features["streak_along_x"] > 2 * features["streak_along_y"]


@pytest.mark.parametrize(
    "crop", [np.zeros((4, 4)), np.zeros((0, 4), "u1"), np.zeros((4, 4, 2), "u1"), np.zeros(4, "u1")]
)
def test_an_array_that_is_no_image_is_refused(crop):
    with pytest.raises(ImageError, match="a crop must"):
        extract_features(crop)


def test_a_crop_has_a_rim_that_stops_at_the_edge():
    image = np.zeros((100, 100), np.uint8)
    assert cut_crop(image, Region(40, 40, 20, 24, 480, 2.0)).shape == (34, 30)
    assert cut_crop(image, Region(0, 98, 2, 2, 4, 2.0)).shape == (6, 6)
    with pytest.raises(ImageError, match="does not lie within"):
        cut_crop(image, Region(95, 0, 10, 10, 100, 2.0))


def test_regions_take_the_type_that_they_overlap():
    image = np.zeros((100, 100), np.uint8)
    dent, scratch = np.zeros((2, 100, 100), bool)
    dent[10:20, 10:20] = scratch[18:30, 10:20] = True
    regions = [Region(x, y, 10, 10, 100, 2.0) for x, y in [(10, 11), (10, 19), (70, 70), (19, 29)]]
    labelled = label_regions(image, regions, {"dent": dent, "scratch": scratch})
    assert [each.type for each in labelled] == ["dent", "scratch", FALSE_ALARM]


def test_labels_alone_give_a_crop_per_defect_and_none_for_a_speck():
    mask = np.zeros((100, 100), bool)
    mask[10:30, 10:30] = mask[60:70, 60:80] = mask[90, 5] = True
    crops = crops_of_labels(np.zeros((100, 100), np.uint8), {"dent": mask, "none": mask & False})
    assert [each.image.shape for each in crops] == [(30, 30), (18, 28)]
