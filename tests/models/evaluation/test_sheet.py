from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from sparsight.models.detection.records import Inspection, Verdict
from sparsight.models.evaluation.location import Location
from sparsight.models.evaluation.measures import Measurement
from sparsight.models.evaluation.sheet import SheetEntry, draw_sheet, worst_misses


def entry(shape):
    truth = np.zeros(shape, bool)
    truth[-2, -2] = True
    heat = np.zeros(shape, np.float32)
    explanation = SimpleNamespace(
        inspection=Inspection(Verdict.PASS, 0.4), heat=heat, mask=heat > 0
    )
    return SheetEntry("Prüfung/" * 20, np.full(shape, 90, np.uint8), explanation, "cut", truth)


def test_misses_come_worst_first_and_then_close_calls():
    cases = [(None, 0.2), ("cut", 0.8), (None, 3.0), ("cut", 1.1), ("cut", 0.0), ("cut", 9.0)]
    measurements = [Measurement(kind, score, score > 1) for kind, score in cases]
    assert worst_misses(measurements, 4) == [4, 2, 1, 3]


def test_a_reject_that_misses_its_label_comes_before_close_calls():
    elsewhere = Measurement("cut", 9.0, True, location=Location(False, 1, 1))
    assert worst_misses([Measurement("cut", 1.1, True), elsewhere]) == [1, 0]


def test_a_defect_of_one_pixel_is_outlined_in_both_panels():
    labelled = entry((900, 1200))
    outlined, plain = draw_sheet([labelled]), draw_sheet([replace(labelled, truth=None)])
    columns = np.nonzero((outlined != plain).any(2) & (outlined == 255).all(2))[1]
    assert columns.min() < outlined.shape[1] / 2 < columns.max()


def test_the_sheet_grows_by_rows_whatever_the_images_shapes():
    entries = [entry(shape) for shape in ((32, 32), (40, 900), (900, 40), (64, 64))]
    empty, row, rows = (draw_sheet(iter(entries[:count])) for count in (0, 3, 4))
    assert len(empty) < len(row) < len(rows)
    assert row.shape[1:] == rows.shape[1:]
