"""Tuning runs: their images, rounds, candidates and accuracies, and the tables behind them."""

import sqlalchemy as sa

from .base import Id, Text, metadata


def _run() -> sa.Column[int]:
    return sa.Column("job_id", Id, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)


tuning_runs = sa.Table(
    "tuning_runs",
    metadata,
    _run(),
    # Equal for two runs that can use each other's tables.
    sa.Column("fingerprint", Text, nullable=False),
    sa.Index(None, "fingerprint"),
)

tuning_images = sa.Table(
    "tuning_images",
    metadata,
    _run(),
    sa.Column("image", sa.Integer, primary_key=True),
    sa.Column("name", Text, nullable=False),
    sa.Column("held_back", sa.Boolean, nullable=False),
)

tuning_rounds = sa.Table(
    "tuning_rounds",
    metadata,
    _run(),
    sa.Column("round", sa.Integer, primary_key=True),
    sa.Column("rule", Text, nullable=False),
    sa.Column("iteration", sa.Integer, nullable=False),
    sa.Column("parameter", Text, nullable=False),
)

tuning_candidates = sa.Table(
    "tuning_candidates",
    metadata,
    _run(),
    sa.Column("round", sa.Integer, primary_key=True),
    sa.Column("candidate", sa.Integer, primary_key=True),
    sa.Column("sparsity", sa.Double, nullable=False),
    # η, or T under the universal rule.
    sa.Column("cut", sa.Integer, nullable=False),
    sa.Column("accuracy", sa.Double, nullable=False),
)

tuning_accuracies = sa.Table(
    "tuning_accuracies",
    metadata,
    _run(),
    sa.Column("round", sa.Integer, primary_key=True),
    sa.Column("candidate", sa.Integer, primary_key=True),
    sa.Column("image", sa.Integer, primary_key=True),
    sa.Column("accuracy", sa.Double, nullable=False),
)

# A row is a finished evaluation of one image at one λ.
tuning_tables = sa.Table(
    "tuning_tables",
    metadata,
    _run(),
    sa.Column("image", sa.Integer, primary_key=True),
    sa.Column("sparsity", sa.Double, primary_key=True),
    sa.Column("code_digest", Text, nullable=False),
    # 3 × 256 little-endian 64-bit integers, deflated.
    sa.Column("counts", sa.LargeBinary, nullable=False),
    sa.Column("defect_px", sa.BigInteger, nullable=False),
    sa.Column("clean_px", sa.BigInteger, nullable=False),
    # The highest η that the counts can answer.
    sa.Column("reach", sa.Integer, nullable=False),
)
