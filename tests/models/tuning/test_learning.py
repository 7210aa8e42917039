import numpy as np
import pytest
from sparsight.models import Detector
from sparsight.models.errors import UsageError
from sparsight.models.evaluation.measures import weighted_accuracy
from sparsight.models.imaging.simulator import DEFECT_TYPES, SimulatedPart
from sparsight.models.tuning.learning import learn
from sparsight.models.tuning.options import TuningOptions
from sparsight.models.tuning.scoring import score_image

PART = SimulatedPart((96, 128))
GOOD = [PART.render(index).image for index in range(8)]
SHOTS = [PART.render(20 + index, name, strength=1.0) for index, name in enumerate(DEFECT_TYPES)]
IMAGES, TRUTHS = [shot.image for shot in SHOTS], [shot.mask for shot in SHOTS]


@pytest.fixture(scope="module")
def paper():
    return Detector.train(GOOD, method="paper", keep=True)


def score(detector, image, sparsities, **how):
    return dict(score_image(detector, image, TRUTHS[0], sparsities, TuningOptions(), **how))


@pytest.mark.parametrize(
    ("method", "resolution"), [("paper", None), ("paper", 37), ("original", 12)]
)
def test_the_learned_accuracy_is_that_of_the_retrained_detectors_mask(method, resolution):
    detector = Detector.train(GOOD, method, resolution=resolution, keep=True)
    options = TuningOptions(steps=4, max_rounds=2, most_regions=50, kernel_size_px=2)
    best, _ = learn(detector, IMAGES, TRUTHS, options)
    tuned = Detector.train(GOOD, **vars(options.applied(detector.options, best.candidate)))
    measured = [weighted_accuracy(tuned.explain(shot.image).mask, shot.mask) for shot in SHOTS]
    assert best.accuracy == pytest.approx(np.mean(measured))
    assert best.accuracy > 0.5


def test_an_equal_code_shares_its_table_if_that_reaches_far_enough(paper):
    tables = score(paper, IMAGES[0], [0.1, 6, 7], reach=10)  # past √25, α is zero
    assert tables[6] is tables[7] is not tables[0.1]
    assert score(paper, IMAGES[0], [8], reach=10, known=tables.values())[8] is tables[6]
    assert score(paper, IMAGES[0], [8], reach=11, known=tables.values())[8].reach == 11


def test_a_training_image_does_not_reconstruct_itself(paper):
    assert not paper.explain(GOOD[0]).mask.any()
    assert score(paper, GOOD[0], [0.1], reach=10)[0.1].counts[1, 1] > 0.5 * GOOD[0].size


def test_a_search_that_ends_on_the_top_of_its_range_gets_tables_that_reach_further():
    part = SimulatedPart((400, 500))
    shot = part.render(9, DEFECT_TYPES[0])
    detector = Detector.train([part.render(index).image for index in range(5)], "paper", keep=True)
    # With β = 1 it pays to mark more, and so to ask for more regions on the falling side.
    options = TuningOptions.of(beta=1, threshold_side="falling", max_sparsity=0.5, steps=3)
    everywhere = np.ones_like(shot.mask)
    best, _ = learn(detector, [shot.image], [everywhere], options)
    assert best.candidate.cut > 1000
    tuned = options.applied(detector.options, best.candidate)
    again = Detector.train([part.render(index).image for index in range(5)], **vars(tuned))
    assert best.accuracy == pytest.approx(again.explain(shot.image).mask.mean())


def test_the_default_range_of_sparse_stops_short_of_an_empty_code(detector):
    top = TuningOptions().settled(detector.options).max_sparsity
    assert detector.code(detector.view(IMAGES[0]), top).any()


def test_each_image_needs_its_mask(paper):
    with pytest.raises(UsageError, match="a mask for each image"):
        learn(paper, IMAGES, TRUTHS[:1])
