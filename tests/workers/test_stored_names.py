"""Records that are stored whole, as JSON under their fields' names, in files, rows or jobs.

Those names are a file format. To rename a field, map it to its stored name where it is written and
read. A new field needs a default, since what is already stored lacks it.
"""

from dataclasses import MISSING, fields

import pytest
from sparsight.models.defects.evaluation import PairEvaluation
from sparsight.models.defects.options import SynthesisOptions
from sparsight.models.defects.records import Scores
from sparsight.models.store.examples import Example
from sparsight.models.store.files.storage import StoredFile
from sparsight.models.store.inspections.reviews import Box
from sparsight.models.store.recipes import Contents
from sparsight.models.tuning.options import TuningOptions
from sparsight.models.tuning.records import Candidate, Trial
from sparsight.models.tuning.search import Search
from sparsight.workers.jobs.improvement.replay import Replayed
from sparsight.workers.jobs.tuning.plan import Plan
from sparsight.workers.maintenance.transfer import _Manifest, _Types

STORED = {
    PairEvaluation: ("pair distances e_dom"),
    SynthesisOptions: ("method regression side_px variance_share mixing"),
    Scores: ("accuracy crops types confusion out_of_bag warnings"),
    Box: ("x y width height type"),
    Contents: (
        "detector_key types_key roi_key limit_scale pass_false_alarms width height options report "
        "specification"
    ),
    Example: ("role name key label"),
    StoredFile: ("name key"),
    TuningOptions: (
        "tolerance max_rounds steps beta kernel_size_px min_size_px max_size_px "
        "min_sparsity max_sparsity fewest_regions most_regions min_threshold "
        "max_threshold threshold_side held_back seed escape_rate cost_ratio "
        "defect_rate search activate"
    ),
    Candidate: ("rule sparsity cut"),
    Trial: ("candidate accuracy"),
    Search: (
        "tolerance max_rounds steps sparsities cuts fixed low high reach widens "
        "varies_sparsity iteration narrowings leader best finished"
    ),
    Replayed: ("id name defective before score_before after score_after"),
    Plan: ("samples options held_back searched limiting notes"),
    _Manifest: ("recipe version note contents images types examples"),
    _Types: ("report sources files"),
}


@pytest.mark.parametrize("record", STORED, ids=lambda record: record.__name__)
def test_what_is_stored_still_fits_its_record(record):
    stored = set(STORED[record].split())
    required = {f.name for f in fields(record) if f.default is f.default_factory is MISSING}
    assert required <= stored <= {field.name for field in fields(record)}
