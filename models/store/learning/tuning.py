"""The record of a tuning run: its images, rounds, candidates and per-image accuracies."""

from collections.abc import Collection, Sequence
from itertools import groupby

import sqlalchemy as sa

from ...tuning.records import Candidate, Round, Rule, Trial
from ..tables.tuning import (
    tuning_accuracies,
    tuning_candidates,
    tuning_images,
    tuning_rounds,
    tuning_runs,
)


def latest_run(connection: sa.Connection, fingerprint: str) -> int | None:
    """The job of the newest run with this fingerprint."""
    own = tuning_runs.c
    return connection.scalar(
        sa.select(sa.func.max(own.job_id)).where(own.fingerprint == fingerprint)
    )


def add_run(
    connection: sa.Connection,
    job_id: int,
    fingerprint: str,
    names: Sequence[str],
    held_back: Collection[int],
) -> None:
    connection.execute(tuning_runs.insert(), {"job_id": job_id, "fingerprint": fingerprint})
    rows = [
        {"job_id": job_id, "image": image, "name": name, "held_back": image in held_back}
        for image, name in enumerate(names)
    ]
    connection.execute(tuning_images.insert(), rows)


def add_rounds(
    connection: sa.Connection,
    job_id: int,
    rounds: Sequence[Round],
    images: Sequence[int],
    accuracies: Sequence[Sequence[Sequence[float]]],
) -> None:
    """`accuracies` go by round, then by candidate, then in the order of `images`."""
    heads, candidates, scores = [], [], []
    for each, by_candidate in zip(rounds, accuracies, strict=True):
        key = {"job_id": job_id, "round": each.number}
        what = {"rule": each.rule.value, "iteration": each.iteration, "parameter": each.parameter}
        heads.append(key | what)
        for position, (trial, by_image) in enumerate(zip(each.trials, by_candidate, strict=True)):
            tried = {**key, "candidate": position}
            values = {"sparsity": trial.candidate.sparsity, "cut": trial.candidate.cut}
            candidates.append({**tried, **values, "accuracy": trial.accuracy})
            scores += [
                {**tried, "image": image, "accuracy": accuracy}
                for image, accuracy in zip(images, by_image, strict=True)
            ]
    if heads:
        connection.execute(tuning_rounds.insert(), heads)
        connection.execute(tuning_candidates.insert(), candidates)
        connection.execute(tuning_accuracies.insert(), scores)


def list_rounds(connection: sa.Connection, job_id: int) -> list[Round]:
    """The rounds that a run has finished so far, in order."""
    heads, own = tuning_rounds.c, tuning_candidates.c
    query = (
        sa.select(heads.round, heads.iteration, heads.parameter, heads.rule)
        .add_columns(own.sparsity, own.cut, own.accuracy)
        .where(heads.job_id == job_id, own.job_id == job_id, own.round == heads.round)
        .order_by(own.round, own.candidate)
    )

    def trial(row: sa.Row) -> Trial:
        return Trial(Candidate(Rule(row.rule), row.sparsity, row.cut), row.accuracy)

    grouped = groupby(connection.execute(query), lambda row: (row[0], row[1], row[2]))
    return [Round(*head, tuple(map(trial, rows))) for head, rows in grouped]
