"""A method of one's own, in this one file: a scorer, and an entry in the table."""

import sys
from dataclasses import dataclass, replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from sparsight.models import Detector, Verdict
from sparsight.models.detection.methods import METHODS
from sparsight.models.detection.scorers.protocol import NO_IMAGE, Fit, Grid, ScoreMap
from sparsight.models.detection.stored import stored


@stored("toy scorer", "limits", mean="usual")
@dataclass(frozen=True)
class ToyScorer:
    """How far the small image's blocks lie from their mean."""

    usual: np.ndarray
    limits: tuple[float, ...] = (1.0,)

    @classmethod
    def fit(cls, good, progress):
        images = [good.prepared(number) for number in good.numbers]
        scorer = cls(np.mean([image.small for image in images], axis=0))
        peaks = [[scorer.maps(image)[0].values.max()] for image in images]
        return Fit(scorer, np.array(peaks), floor=0.02)

    def maps(self, image, without=NO_IMAGE):
        values = np.abs(cv2.resize(image.small - self.usual, (16, 12), None, 0, 0, cv2.INTER_AREA))
        return [ScoreMap(Grid.CELLS, values, self.limits[0])]


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setitem(sys.modules, "toy", SimpleNamespace(ToyScorer=ToyScorer))
    sparse = METHODS["sparse"]
    entry = replace(sparse, scorers=(sparse.scorers[0], "toy:ToyScorer"))
    monkeypatch.setitem(METHODS, "toy", entry)


def test_a_toy_method_is_trained_stored_and_inspects(toy, little_good, tmp_path):
    Detector.train(little_good[:20], "toy").save(tmp_path / "toy")
    detector, image = Detector.load(tmp_path / "toy"), little_good[40].copy()
    scorer = detector._model.scorers[1]
    assert (detector.options.method, type(scorer)) == ("toy", ToyScorer)
    assert 0.02 <= scorer.limits[0] < 0.1
    assert b'"record": "toy scorer", "fields": {"limits"' in (tmp_path / "toy").read_bytes()
    assert b"ToyScorer" not in (tmp_path / "toy").read_bytes()
    assert detector.inspect(image).verdict is Verdict.PASS

    image[32:48, 80:96] += 40
    blind_core = replace(detector._model.core, limits=(1e9,))
    alone = Detector(replace(detector._model, scorers=(blind_core, scorer)))
    [region] = alone.inspect(image).regions
    assert (region.x, region.y) == pytest.approx((80, 32), abs=4)


def test_a_record_must_name_every_field_that_it_stores():
    @dataclass
    class Grown:
        old: int
        new: int

    with pytest.raises(TypeError, match="new"):
        stored("grown", "old")(Grown)
