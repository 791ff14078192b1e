"""Formulas over the fields of one tuple.

`None` is a missing value, and whatever needs one is missing too. No term raises, so a plan may work one out
earlier or later than it is written.
"""

from __future__ import annotations

import math
import operator
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

Row: TypeAlias = tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class Column:
    index: int


@dataclass(frozen=True, eq=False)
class Constant:
    value: float | str | bool


@dataclass(frozen=True)
class Call:
    """A function, a comparison, `&`, `|`, `!`, or `-` before one operand."""

    name: str
    operands: tuple[Term, ...]


@dataclass(frozen=True)
class Arithmetic:
    """A whole chain such as `a + b - c`, so that a long one is not a deep tree."""

    signs: tuple[str, ...]
    operands: tuple[Term, ...]


Term: TypeAlias = Column | Constant | Call | Arithmetic

COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
AGGREGATES: dict[str, Callable[[Sequence[float]], float]] = {
    "avg": statistics.fmean,
    "sum": math.fsum,
    "min": min,
    "max": max,
    "median": statistics.median,
    "stddev": statistics.pstdev,
}
_NUMERIC: dict[str, Callable[[Sequence[float]], float]] = {
    **AGGREGATES,
    "abs": lambda values: abs(values[0]),
    "sqrt": lambda values: math.sqrt(values[0]),
    "-": lambda values: -values[0],
}
_SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_NUMBERS = frozenset({float, int})


def columns(terms: Iterable[Term]) -> Iterator[int]:
    for term in terms:
        if isinstance(term, Column):
            yield term.index
        elif not isinstance(term, Constant):
            yield from columns(term.operands)


def unordered_reads(terms: Iterable[Term]) -> Iterator[set[int]]:
    """Each set of fields that the terms read without regard to their order."""
    for term in terms:
        if isinstance(term, Column):
            yield {term.index}
        elif not isinstance(term, Constant):
            fields = {operand.index for operand in term.operands if isinstance(operand, Column)}
            is_aggregate = isinstance(term, Call) and term.name in (*AGGREGATES, "count", "known")
            yield from (
                [fields]
                if is_aggregate and len(fields) == len(term.operands)
                else unordered_reads(term.operands)
            )


def rewritten(term: Term, swap: Callable[[Term], Term | None]) -> Term:
    """With each outermost part for which `swap` gives a term replaced by that."""
    if (swapped := swap(term)) is not None:
        return swapped
    if isinstance(term, Column | Constant):
        return term
    operands = tuple(rewritten(operand, swap) for operand in term.operands)
    return Call(term.name, operands) if isinstance(term, Call) else Arithmetic(term.signs, operands)


def is_condition(term: Term) -> bool:
    return isinstance(term, Call) and term.name in (*COMPARISONS, "&", "|", "!", "known")


def row_function(terms: Sequence[Term]) -> Callable[[Row], Row]:
    if len(terms) > 1 and all(isinstance(term, Column) for term in terms):
        return operator.itemgetter(*columns(terms))
    functions = [term_function(term) for term in terms]
    return lambda row: tuple([function(row) for function in functions])


def term_function(term: Term) -> Callable[[Row], Any]:
    if isinstance(term, Column):
        return operator.itemgetter(term.index)
    if isinstance(term, Constant):
        return lambda _: term.value
    operands = row_function(term.operands)
    meaning = _chain(term.signs) if isinstance(term, Arithmetic) else _meaning(term.name)
    return lambda row: meaning(operands(row))


def _meaning(name: str) -> Callable[[Row], Any]:
    if name in COMPARISONS:
        return lambda values: _compare(name, *values)
    if name in ("&", "|"):
        return lambda values: _decide(name == "|", values)
    if name == "!":
        return lambda values: not values[0] if isinstance(values[0], bool) else None
    if name == "known":
        return lambda values: None not in values
    if name == "count":
        return lambda values: float(len(values) - values.count(None))
    return _on_numbers(_NUMERIC[name])


def _compare(sign: str, left: Any, right: Any) -> bool | None:
    if left is None or right is None:
        return None
    if type(left) in _NUMBERS and type(right) in _NUMBERS:
        return bool(COMPARISONS[sign](left, right))
    equal = type(left) is type(right) and left == right
    return {"=": equal, "!=": not equal}.get(sign)


def _decide(decisive: bool, values: Row) -> bool | None:
    if any(value is decisive for value in values):
        return decisive
    return not decisive if all(isinstance(value, bool) for value in values) else None


def _chain(signs: tuple[str, ...]) -> Callable[[Row], float | None]:
    steps = [_SIGNS[sign] for sign in signs]

    def work_out(values: Sequence[float]) -> float:
        result = values[0]
        for step, value in zip(steps, values[1:], strict=True):
            result = step(result, value)
        return result

    return _on_numbers(work_out)


def _on_numbers(function: Callable[[Sequence[float]], float]) -> Callable[[Row], float | None]:
    def guarded(values: Row) -> float | None:
        if not _NUMBERS.issuperset(map(type, values)):
            return None
        try:
            result = function(values)
        except (ArithmeticError, ValueError):
            return None
        return result if math.isfinite(result) else None

    return guarded
