"""A module or package per kind of job, each with the operation that submits it.

A new kind is a `Kind` and one line in `KINDS`. Jobs may import all of `workers` but `maintenance`,
`pictures` and `fleet`.
"""

from ..queue.kinds import Kinds

KINDS = Kinds(
    {
        "inspect": ".inspection:INSPECT",
        "train": ".training_run:TRAIN",
        "evaluate": ".evaluation:EVALUATE",
        "measure": ".evaluation:MEASURE",
        "accept": ".acceptance:ACCEPT",
        "tune": ".tuning.run:TUNE",
        "score": ".tuning.tasks:SCORE",
        "judge": ".tuning.tasks:JUDGE",
        "learn-types": ".types.learning:LEARN_TYPES",
        "cut-crops": ".types.learning:CUT_CROPS",
        "classify": ".types.learning:CLASSIFY",
        "synthesize": ".types.synthesis:SYNTHESIZE",
        "synthesize-pair": ".types.synthesis:SYNTHESIZE_PAIR",
        "improve": ".improvement.run:IMPROVE",
        "compare": ".improvement.replay:COMPARE",
        "replay": ".improvement.replay:REPLAY",
    },
    __name__,
)
"""Stored jobs carry these names, so none may change."""
