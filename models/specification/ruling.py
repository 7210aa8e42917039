"""Which defects the rules allow, and the part's grade. It imports no numerical library."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Protocol

from .records import REST, Rule, Specification

SURE = 0.5
"""A type counts only with a confidence above this. That of `unknown` is zero."""
_MOST_CHOICES = 256


class Defect(Protocol):
    """What a rule asks about a region."""

    @property
    def type(self) -> str | None: ...
    @property
    def confidence(self) -> float | None: ...
    @property
    def length_px(self) -> float | None: ...
    @property
    def area_px(self) -> int: ...
    @property
    def zones(self) -> tuple[str, ...]: ...


@dataclass(frozen=True)
class Ruling:
    refused: dict[int, str]
    """Each defect that rejects, by its index, and a zone in which no rule allows it."""
    grade: str | None = None
    """Of a part that passes: the worst among the rules that it needs."""
    used: float = 0.0
    """Of a part that passes: the greatest share of a rule's length or area that a defect takes."""


@dataclass(frozen=True)
class _Claim:
    """A defect needs a place under one of these counted rules."""

    defect: int
    zone: str
    rules: tuple[int, ...]


def apply_rules(specification: Specification, defects: Sequence[Defect]) -> Ruling:
    """The order of the rules plays no part: a part passes if any sharing out of them allows it.

    Args:
        defects: worst first. Where there are more than a rule counts, the last ones reject.
    """
    rules, pixel_mm = specification.allow, specification.pixel_size_mm
    shares = [[_share(rule, defect, pixel_mm) for rule in rules] for defect in defects]
    refused: dict[int, str] = {}
    grades = sorted({rule.grade for rule in rules if rule.grade}, key=_rank)
    for reached, grade in enumerate((None, *grades)):
        usable = [n for n, rule in enumerate(rules) if rule.grade in (None, *grades[:reached])]
        fitting = [[n for n in usable if own[n] <= 1] for own in shares]
        if not (refused := _refused(rules, defects, fitting)):
            used = (min(own[n] for n in fit) for own, fit in zip(shares, fitting, strict=True))
            return Ruling({}, grade, max(used, default=0.0))
    return Ruling(refused)


def _rank(grade: str) -> list[str]:
    """A before B, and 2 before 10."""
    return [
        each.zfill(20) if each.isdigit() else each for each in re.split(r"(\d+)", grade.lower())
    ]


def _share(rule: Rule, defect: Defect, pixel_mm: float | None) -> float:
    """How much of the rule's sizes the defect takes. Over 1, the rule does not fit it."""
    never = float("inf")
    if rule.type is not None and (defect.type != rule.type or (defect.confidence or 0) <= SURE):
        return never
    length_px, scale = defect.length_px or never, pixel_mm or never
    sizes = (
        (length_px, rule.max_length_px),
        (length_px * scale, rule.max_length_mm),
        (defect.area_px, rule.max_area_px),
        (defect.area_px * scale**2, rule.max_area_mm2),
    )
    # Rounded, so that 3 pixels of 0.1 mm are within 0.3 mm.
    return max((round(size / most, 9) for size, most in sizes if most is not None), default=0.0)


def _refused(
    rules: Sequence[Rule], defects: Sequence[Defect], fitting: Sequence[Sequence[int]]
) -> dict[int, str]:
    refused: dict[int, str] = {}
    choices: list[list[list[_Claim]]] = []
    for index, (defect, fit) in enumerate(zip(defects, fitting, strict=True)):
        free = {rules[n].zone for n in fit if rules[n].max_count is None}
        zones = [] if None in free else [z for z in defect.zones or (REST,) if z not in free]
        anywhere = tuple(n for n in fit if rules[n].zone is None)
        apart = [_Claim(index, z, tuple(n for n in fit if rules[n].zone == z)) for z in zones]
        lacking = [claim.zone for claim in apart if not claim.rules]
        if lacking and not anywhere:
            refused[index] = lacking[0]
        elif len(apart) == 1:
            choices.append([[_Claim(index, zones[0], apart[0].rules + anywhere)]])
        elif apart:
            # Across zones, it counts once under a rule for anywhere, or once in each zone.
            whole = [[_Claim(index, (lacking or zones)[0], anywhere)]] if anywhere else []
            choices.append(whole + ([] if lacking else [apart]))
    fewest: dict[int, str] | None = None
    for chosen in islice(product(*choices), _MOST_CHOICES):
        left = _without_place(rules, [claim for claims in chosen for claim in claims])
        if fewest is None or len(left) < len(fewest):
            fewest = left
        if not left:
            break
    return refused | (fewest or {})


def _without_place(rules: Sequence[Rule], claims: Sequence[_Claim]) -> dict[int, str]:
    """A maximum matching: a claim may move an earlier one to another of its rules."""
    held: list[list[_Claim]] = [[] for _ in rules]

    def place(claim: _Claim, tried: set[int]) -> bool:
        for number in claim.rules:
            if number in tried:
                continue
            tried.add(number)
            if len(held[number]) < (rules[number].max_count or 0):
                held[number].append(claim)
                return True
            for position, other in enumerate(held[number]):
                if place(other, tried):
                    held[number][position] = claim
                    return True
        return False

    return {claim.defect: claim.zone for claim in claims if not place(claim, set())}
