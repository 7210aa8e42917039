import numpy as np
from sparsight.models.defects.crops import cut_crop
from sparsight.models.defects.features import extract_features
from sparsight.models.detection.records import Region
from sparsight.models.imaging.decoding import decode_image, encode_image

REGION = Region(20, 20, 10, 10, 100, 2.0)


def test_a_crop_of_a_height_map_can_be_stored_and_measured():
    heights = np.random.default_rng(0).normal(-4, 0.01, (64, 64)).astype(np.float32)
    heights[20:30, 20:30] -= 0.2
    heights[:, :18] = np.nan
    crop = cut_crop(heights, REGION)
    assert crop[2, 8].mean() - crop[8, 8].mean() > 100
    assert np.array_equal(decode_image(encode_image(crop), name="crop"), crop)
    assert np.isfinite(extract_features(crop)).all()


def test_a_crop_of_whole_counts_keeps_them():
    counts = np.arange(64 * 64, dtype=np.uint16).reshape(64, 64)
    assert np.array_equal(cut_crop(counts.astype(np.float32), REGION), cut_crop(counts, REGION))
