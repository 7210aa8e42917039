"""Pairs of defect types, the images synthesised for them, and the labels that users give those."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from ...defects.records import FALSE_ALARM, Sample, find_type, pair_refusal, type_name
from ...errors import UsageError
from ..database import upsert
from ..errors import ConflictError, NotFoundError
from ..names import canonical
from ..tables.base import MAX_ID, utc_now
from ..tables.defect_types import samples, type_pairs, type_sets
from ..tables.recipes import recipes
from .defect_types import TypeSet
from .type_names import Spellings


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A pair's stored model."""

    options: dict[str, Any]
    model_key: str
    note: str | None
    evaluation: dict[str, Any] | None = None
    """The fields of `PairEvaluation`."""
    held_out_key: str | None = None
    """The sheet of real beside redrawn samples."""


@dataclass(frozen=True, kw_only=True)
class Pair:
    types: tuple[str, str]
    refusal: str | None
    """Why it cannot be synthesised."""
    id: int | None = None
    """None, like `fit`, until it has been synthesised."""
    fit: Fit | None = None
    samples: int = 0

    @property
    def note(self) -> str | None:
        return None if self.fit is None else self.fit.note

    @property
    def evaluation(self) -> dict[str, Any] | None:
        return None if self.fit is None else self.fit.evaluation

    def to_json(self) -> dict[str, Any]:
        shown = ("id", "refusal", "note", "samples", "evaluation")
        return {"pair": list(self.types), **{name: getattr(self, name) for name in shown}}


@dataclass(frozen=True, kw_only=True)
class StoredSample:
    id: int
    recipe: str
    types_key: str
    """The classifier that typed it."""
    pair: tuple[str, str]
    job_id: int
    frame: int | None
    created_at: datetime
    key: str
    width: int
    height: int
    type: str
    confidence: float
    probabilities: dict[str, float]
    features: list[float] = field(repr=False)
    on_boundary: bool
    label: str | None
    labelled_by: str | None
    labelled_at: datetime | None

    def to_json(self) -> dict[str, Any]:
        hidden = ("types_key", "key", "features")
        return {name: value for name, value in vars(self).items() if name not in hidden} | {
            "synthetic": True,
            "pair": list(self.pair),
            "created_at": self.created_at.isoformat(),
            "labelled_at": self.labelled_at and self.labelled_at.isoformat(),
        }


_SAMPLES = sa.select(
    samples,
    type_pairs.c.first_type,
    type_pairs.c.second_type,
    type_sets.c.key.label("types_key"),
    recipes.c.name.label("recipe"),
    type_sets.c.recipe_id,
).select_from(samples.join(type_pairs).join(type_sets).join(recipes))
_PAIRS = sa.select(
    type_pairs,
    sa.select(sa.func.count())
    .where(samples.c.pair_id == type_pairs.c.id, samples.c.frame.is_(None))
    .scalar_subquery()
    .label("samples"),
)


def list_pairs(connection: sa.Connection, type_set: TypeSet) -> list[Pair]:
    """Every pair of the types, synthesised or not."""
    rows = connection.execute(_PAIRS.where(type_pairs.c.type_set_id == type_set.id))
    stored = {(row.first_type, row.second_type): row for row in rows}
    pairs = itertools.combinations(type_set.types, 2)
    return [_pair(type_set, types, stored.get(types)) for types in pairs]


def get_pair(connection: sa.Connection, type_set: TypeSet, one: str, other: str) -> Pair:
    """The pair's `types` come in the set's order, whichever way they are asked for."""
    names = (find_type(name, type_set.types) for name in (one, other))
    first, second = sorted(names, key=type_set.types.index)
    if first == second:
        raise UsageError(f"a pair needs two different types, not {first!r} twice")
    own = type_pairs.c
    query = _PAIRS.where(
        own.type_set_id == type_set.id, own.first_type == first, own.second_type == second
    )
    return _pair(type_set, (first, second), connection.execute(query).first())


def record_fit(connection: sa.Connection, type_set: TypeSet, pair: Pair, fit: Fit) -> int:
    """Keep `fit` as the pair's model, and return the pair's id."""
    first, second = pair.types
    identity = {"type_set_id": type_set.id, "first_type": first, "second_type": second}
    return connection.execute(
        upsert(connection, type_pairs)
        .values(**identity, **asdict(fit))
        .on_conflict_do_update(index_elements=list(identity), set_=asdict(fit))
        .returning(type_pairs.c.id)
    ).scalar_one()


def add_samples(
    connection: sa.Connection,
    pair_id: int,
    made: Sequence[tuple[str, Sample]],
    *,
    job_id: int,
    strip: bool = False,
) -> None:
    """Record samples, each with the key of its file. A pair keeps the first strip that it gets."""
    rows = [
        {
            "pair_id": pair_id,
            "job_id": job_id,
            "frame": position if strip else None,
            "key": key,
            "width": sample.image.shape[1],
            "height": sample.image.shape[0],
            "on_boundary": sample.on_boundary,
            **asdict(sample.typing),
        }
        for position, (key, sample) in enumerate(made)
    ]
    if rows:
        connection.execute(upsert(connection, samples).on_conflict_do_nothing(), rows)


def strip_of(connection: sa.Connection, pair: Pair) -> list[StoredSample]:
    """The frames from a typical crop of the first type to one of the second."""
    query = _SAMPLES.where(samples.c.pair_id == pair.id, samples.c.frame.is_not(None))
    return _samples(connection, query.order_by(samples.c.frame))


def list_samples(
    connection: sa.Connection,
    *,
    pair: Pair | None = None,
    job_id: int | None = None,
    before_id: int | None = None,
    limit: int | None = 100,
) -> list[StoredSample]:
    """Newest first, and without the strips' frames."""
    own = samples.c
    query = _SAMPLES.where(own.frame.is_(None))
    if pair is not None:
        query = query.where(own.pair_id == pair.id)
    if job_id is not None:
        query = query.where(own.job_id == min(max(job_id, 0), MAX_ID))
    if before_id is not None:
        query = query.where(own.id < min(max(before_id, 0), MAX_ID))
    return _samples(connection, query.order_by(own.id.desc()).limit(limit))


def get_sample(connection: sa.Connection, sample_id: int) -> StoredSample:
    query = _SAMPLES.where(samples.c.id == sample_id)
    found = _samples(connection, query) if 0 < sample_id <= MAX_ID else []
    if not found:
        raise NotFoundError(f"there is no sample {sample_id}")
    return found[0]


def labelled_samples(connection: sa.Connection, recipe: str) -> list[StoredSample]:
    """Of all the recipe's versions, in the order that they were labelled."""
    own = samples.c
    query = _SAMPLES.where(own.labelled_at.is_not(None), recipes.c.name == canonical(recipe))
    return _samples(connection, query.order_by(own.labelled_at, own.id))


def labels_changed_since(connection: sa.Connection, recipe: str, time: datetime) -> int:
    """How many samples were labelled, or had their label taken back."""
    changed = _SAMPLES.where(samples.c.label_changed_at > time, recipes.c.name == canonical(recipe))
    return connection.execute(changed.with_only_columns(sa.func.count())).scalar_one()


def label_sample(
    connection: sa.Connection,
    sample_id: int,
    label: str | None,
    *,
    by: str | None = None,
    replaces: str | None = None,
    is_admin: bool = False,
) -> StoredSample:
    """Say which type a sample shows, for the next learning.

    None takes the label back, and restores the one that it replaced. `replaces` is the label that
    the user saw, or "" for none. Only their own may go unnamed, and only an admin may take back
    another's.
    """
    get_sample(connection, sample_id)  # refuses an unknown id
    query = _SAMPLES.where(samples.c.id == sample_id).with_for_update(of=samples)
    row = connection.execute(query).one()
    spelled = Spellings(connection, row.recipe_id)
    if label is not None:
        types = dict.fromkeys([*map(spelled, row.probabilities), spelled(FALSE_ALARM)])
        label = find_type(spelled(type_name(label)), list(types))
    standing, own = spelled(row.label) if row.label else "", row.labelled_by == by
    found = f"{row.labelled_by or 'the command line'} has labelled sample {sample_id} {standing!r}"
    if replaces is not None and (replaces and spelled(type_name(replaces))) != standing:
        found = found if standing else f"the label of sample {sample_id} was taken back"
        raise ConflictError(f"{found} meanwhile, so nothing was recorded: look at it again")
    if standing and not own and label is None and not is_admin:
        raise ConflictError(f"{found}, and only they or an admin can take that back")
    if standing and not own and replaces is None:
        raise ConflictError(f"{found}: to change that, give that label as `replaces`")

    earlier: list[dict[str, Any]] = list(row.earlier_labels or ())
    now = utc_now()
    at: datetime | None = now
    if label is not None and standing:
        earlier.append(
            {"label": row.label, "by": row.labelled_by, "at": row.labelled_at.isoformat()}
        )
    elif label is None and earlier:
        before = earlier.pop()
        label, by, at = before["label"], before["by"], datetime.fromisoformat(before["at"])
    elif label is None:
        by = at = None
    if label or standing:
        values = {"label": label, "labelled_by": by, "labelled_at": at}
        values |= {"earlier_labels": earlier, "label_changed_at": now}
        connection.execute(samples.update().where(samples.c.id == sample_id), values)
    return get_sample(connection, sample_id)


def _pair(type_set: TypeSet, types: tuple[str, str], row: sa.Row[Any] | None) -> Pair:
    refusal = pair_refusal({name: type_set.report["training_crops"][name] for name in types})
    if row is None:
        return Pair(types=types, refusal=refusal)
    fit = Fit(**{each.name: row._mapping[each.name] for each in fields(Fit)})
    return Pair(types=types, refusal=refusal, id=row.id, fit=fit, samples=row.samples)


def _samples(connection: sa.Connection, query: sa.Select[Any]) -> list[StoredSample]:
    """With their labels under the types' present names."""
    names = [each.name for each in fields(StoredSample) if each.name not in ("pair", "label")]
    rows = connection.execute(query).all()
    spellings = {id: Spellings(connection, id) for id in {row.recipe_id for row in rows}}
    return [
        StoredSample(
            pair=(row.first_type, row.second_type),
            label=row.label and spellings[row.recipe_id](row.label),
            **{name: row._mapping[name] for name in names},
        )
        for row in rows
    ]
