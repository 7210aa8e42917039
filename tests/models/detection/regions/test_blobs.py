import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sparsight.models.detection.options import Options, Side
from sparsight.models.detection.records import Region
from sparsight.models.detection.regions.blobs import find_blobs
from sparsight.models.detection.regions.merging import reconcile
from sparsight.models.detection.scorers.protocol import Grid, ScoreMap


@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(4, 50), st.integers(4, 90)),
    min_regions=st.integers(1, 30),
    side=st.sampled_from(Side),
)
def test_blobs_are_the_hot_components_at_the_threshold_of_equation_4(
    seed, shape, min_regions, side
):
    rng = np.random.default_rng(seed)
    fine = rng.exponential(0.25, shape).astype(np.float32)
    coarse = rng.exponential(0.2, (-(-shape[0] // 4), -(-shape[1] // 4))).astype(np.float32)
    coarse[-1, -1] = 1.5
    heat = np.maximum(fine, cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_NEAREST))
    levels = cv2.convertScaleAbs(heat, alpha=64)

    def labelled(threshold):
        return cv2.connectedComponents((levels >= threshold).view(np.uint8))

    enough = [t for t in range(38, 256) if labelled(t)[0] - 1 >= min_regions] or [38]
    count, labels = labelled(min(enough[0 if side is Side.RISING else -1], 64))
    parts = [heat * (labels == label) for label in range(1, count)]
    expected = sorted((part for part in parts if part.max() >= 1), key=lambda part: -part.max())

    maps = [ScoreMap(Grid.RESIDUAL, values, 1.0) for values in (fine, coarse)]
    blobs = find_blobs(maps, Options(min_regions=min_regions, threshold_side=side))
    for blob, part in zip(blobs, expected, strict=True):
        drawn, (height, width) = np.zeros(np.add(shape, 2), np.float32), blob.heat.shape
        drawn[blob.top + 1 :, blob.left + 1 :][:height, :width] = blob.heat
        assert np.array_equal(drawn, np.pad(part, 1))
        assert blob.peak == part.max()


def test_a_heat_too_great_to_quantise_is_a_blob():
    values = np.zeros((9, 9), np.float32)
    values[4, 6] = 1e12
    (blob,) = find_blobs([ScoreMap(Grid.RESIDUAL, values, 1.0)], Options())
    assert (blob.left, blob.top, blob.heat.shape) == (5, 3, (3, 3))


def test_a_chain_of_near_pieces_is_one_region():
    def piece(x, score):
        return Region(x, 5, 4, 4, 16, score, outline=np.ones((4, 4), bool))

    pieces = [piece(30, 4.0), piece(90, 3.0), piece(0, 2.0), piece(20, 1.5), piece(10, 1.2)]
    assert reconcile(pieces, [], 0) == [Region(0, 5, 34, 4, 64, 4.0), pieces[1]]
