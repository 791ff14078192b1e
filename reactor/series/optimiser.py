"""Rewrites a plan into one that gives exactly the same tuples, up to the same end, for less work.

Two things keep the laws from being used as they stand. A finite series that a law takes out may still be the
one that ends first, so it stays, with no fields, under a `While`. And dropping tuples below a sum or an
interlace would pair the rest with the wrong partners, so there a selection moves down as a *mark*: its test
is worked out on the side that it reads, and the marked tuples are dropped once they are joined.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from reactor.series.operators import (
    Agse,
    Deinterlace,
    Difference,
    Interlace,
    Line,
    Offset,
    Operator,
    Project,
    Residue,
    Select,
    Source,
    Sum,
    While,
)
from reactor.series.terms import Call, Column, Constant, Term, columns, is_condition, rewritten

_Lowered = tuple[Operator, list[Term]]
"""A plan, and the terms that give what was asked for from its tuples."""


def optimise(plan: Operator) -> Operator:
    return _giving(_by_laws(plan), _all_fields(plan))


def _all_fields(plan: Operator) -> list[Term]:
    return [Column(index) for index in range(plan.width or 0)]


# Laws


def _by_laws(plan: Operator) -> Operator:
    return _simplified(replace(plan, inputs=tuple(map(_by_laws, plan.inputs))))


def _simplified(plan: Operator) -> Operator:
    match plan:
        case Offset(inputs=(inner,), by=0):
            return inner
        case Offset(inputs=(Offset() as inner,)) if inner.by < 0 or plan.by > 0:
            return _simplified(Offset(inner.inputs, inner.by + plan.by))
        case Agse(inputs=(inner,)) if plan.size == plan.step == inner.width:
            return inner
        case Difference(inputs=(inner,)) if plan.wanted <= inner.interval:
            return inner
        case Difference(inputs=(Sum() as inner,)) if plan.wanted in (side.interval for side in inner.inputs):
            return Sum(tuple(_simplified(Difference((side,), plan.wanted)) for side in inner.inputs))
        case Deinterlace(inputs=(Interlace(inputs=(left, right)),)) if plan.removed == right.interval:
            ratio = left.interval / right.interval
            return While((left, right), Line.up(ratio, ratio - 1))
        case Residue(inputs=(Interlace(inputs=(left, right)),)) if plan.removed == left.interval:
            return While((right, left), Line.down(right.interval / left.interval, -1))
        case Interlace(inputs=(Offset() as left, Offset() as right)) if _shift_alike(left, right):
            return Offset((_simplified(Interlace(left.inputs + right.inputs)),), left.by + right.by)
    return plan


def _shift_alike(left: Offset, right: Offset) -> bool:
    """A series shorter than its offset would end the interlace before the offset was reached."""
    return left.by * left.interval == right.by * right.interval and all(
        side.by < 0 or (isinstance(source := side.inputs[0], Source) and source.at_least >= side.by)
        for side in (left, right)
    )


# Moving selections and projections down


def _giving(plan: Operator, terms: Sequence[Term]) -> Operator:
    """A plan whose tuples are these terms of `plan`'s."""
    plan, terms = _lowered(plan, terms)
    if terms == _all_fields(plan):
        return plan
    if isinstance(plan, Project) and plan.only_chooses:
        return Project(plan.inputs, tuple(_substituted(terms, plan.terms)))
    return Project((plan,), tuple(terms))


def _lowered(plan: Operator, terms: Sequence[Term]) -> _Lowered:
    match plan:
        case Select(inputs=(inner,)):
            assert not callable(plan.test)
            inner, (test, *rest) = _lowered(inner, [plan.test, *terms])
            if isinstance(inner, Select) and not callable(inner.test):
                return Select(inner.inputs, Call("&", (inner.test, test)), plan.declared), rest
            return Select((inner,), test, plan.declared), rest
        case Project(inputs=(inner,)) if plan.only_chooses or _are_distinct_fields(terms):
            return _lowered(inner, _substituted(terms, plan.terms))
        case Sum():
            return _lowered_sum(plan, terms)
        case While(inputs=(inner, other)):
            inner, rest = _lowered(inner, terms)
            return While((inner, _giving(other, ())), plan.needed), rest
        case Agse(inputs=(inner,)):
            return replace(plan, inputs=(_giving(inner, _all_fields(inner)),)), list(terms)
    used, rest = _narrowed(terms)
    match plan:
        case Source():
            return (plan, list(terms)) if len(used) == plan.width else (Project((plan,), tuple(used)), rest)
        case Project(inputs=(inner,)):
            # Putting formulas into formulas could double their size at each level.
            return _giving(inner, _substituted(used, plan.terms)), rest
    return replace(plan, inputs=tuple(_giving(inner, used) for inner in plan.inputs)), rest


def _lowered_sum(plan: Sum, terms: Sequence[Term]) -> _Lowered:
    """Each side works out the tests that read it alone. The slower side also works out its formulas."""
    boundary = plan.inputs[0].width or 0
    wanted: tuple[dict[Term, int], dict[Term, int]] = ({}, {})

    def hand_down(term: Term) -> Term | None:
        sides = {int(index >= boundary) for index in columns([term])}
        if len(sides) != 1:
            return None
        side = sides.pop()
        if not (isinstance(term, Column) or is_condition(term) or plan.inputs[side].interval > plan.interval):
            return None
        # The right side's places are not known until the left is complete, so they count down from -1.
        place = wanted[side].setdefault(term, len(wanted[side]))
        return Column(~place if side else place)

    def placed(term: Term) -> Term | None:
        return Column(len(wanted[0]) + ~term.index) if isinstance(term, Column) and term.index < 0 else None

    handed = [rewritten(term, hand_down) for term in terms]
    rest = [rewritten(term, placed) for term in handed]
    renumbered = [rewritten(term, lambda part: _shifted(part, boundary)) for term in wanted[1]]
    sides = _giving(plan.inputs[0], list(wanted[0])), _giving(plan.inputs[1], renumbered)
    for kept, other in (sides, sides[::-1]):
        if not other.width and kept.interval == plan.interval:
            return While((kept, other), Line.down(Fraction(kept.interval, other.interval))), rest
    return Sum(sides), rest


def _shifted(term: Term, by: int) -> Term | None:
    return Column(term.index - by) if isinstance(term, Column) else None


def _are_distinct_fields(terms: Sequence[Term]) -> bool:
    return all(isinstance(term, Column | Constant) for term in terms) and len(set(terms)) == len(terms)


def _substituted(terms: Sequence[Term], fields: Sequence[Term]) -> list[Term]:
    return [
        rewritten(term, lambda part: fields[part.index] if isinstance(part, Column) else None)
        for term in terms
    ]


def _narrowed(terms: Sequence[Term]) -> tuple[list[Term], list[Term]]:
    """The fields that the terms read, and the terms as they are over those alone."""
    places = {index: Column(place) for place, index in enumerate(dict.fromkeys(columns(terms)))}
    rest = [
        rewritten(term, lambda part: places[part.index] if isinstance(part, Column) else None)
        for term in terms
    ]
    return list(map(Column, places)), rest
