"""The one definition of what each operator means. A tree of operators is a plan.

Apart from `Select`, an operator says how to make its tuple n from *readers*, which give an input's tuple at
any index. The indices that it asks for never go back, and lie on a `Line`. So one definition serves
`streaming`, whose readers move along iterators, and `live`, whose readers look into recent samples.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import floor
from typing import Any, NamedTuple, TypeAlias

from reactor.series.intervals import SeriesError, format_interval
from reactor.series.terms import Column, Row, Term, row_function, term_function

Reader: TypeAlias = Callable[[int], Row]


class Ended(Exception):
    """A reader was asked for a tuple past the end of its series."""


class Line(NamedTuple):
    """The index ⌊(rise·n + start) / run⌋, in whole numbers."""

    rise: int
    start: int
    run: int

    @classmethod
    def down(cls, slope: Fraction, shift: Fraction | int = 0) -> Line:
        """⌊n·slope + shift⌋"""
        return cls(slope.numerator, floor(shift * slope.denominator), slope.denominator)

    @classmethod
    def up(cls, slope: Fraction, shift: Fraction | int = 0) -> Line:
        """⌈n·slope + shift⌉"""
        run = slope.denominator
        return cls(slope.numerator, run - 1 - floor(-shift * run), run)

    def at(self, n: int) -> int:
        return (self.rise * n + self.start) // self.run

    def reaches(self, index: int) -> int:
        """The first n at which it is `index` or more."""
        return -((self.start - index * self.run) // self.rise)


SAME = Line(1, 0, 1)


@dataclass(frozen=True, eq=False)
class Operator:
    """`interval` and `width` raise `SeriesError` if the inputs do not fit.

    `width` is the number of fields in a tuple. It is `None` only if there is no tuple to tell it by.
    """

    inputs: tuple[Operator, ...]

    @cached_property
    def interval(self) -> Fraction:
        return self.inputs[0].interval

    @cached_property
    def width(self) -> int | None:
        return self.inputs[0].width

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        """For each input, the first index that tuple n may need."""
        return (SAME,)

    @property
    def last_lines(self) -> tuple[Line, ...]:
        return self.lines

    def tuple_at(self, n: int, *readers: Reader) -> Row:
        return readers[0](self.lines[0].at(n))


@dataclass(frozen=True, eq=False)
class Source(Operator):
    """`key` tells whoever runs the plan where the tuples come from. There are `at_least` so many."""

    key: Any
    every: Fraction
    find_width: Callable[[], int | None]
    at_least: int = 0

    @cached_property
    def interval(self) -> Fraction:
        return self.every

    @cached_property
    def width(self) -> int | None:
        return self.find_width()


class Sum(Operator):
    @cached_property
    def interval(self) -> Fraction:
        return min(side.interval for side in self.inputs)

    @cached_property
    def width(self) -> int | None:
        left, right = (side.width for side in self.inputs)
        return None if left is None or right is None else left + right

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        return tuple(Line.down(self.interval / side.interval) for side in self.inputs)

    def tuple_at(self, n: int, *readers: Reader) -> Row:
        return readers[0](self.lines[0].at(n)) + readers[1](self.lines[1].at(n))


@dataclass(frozen=True, eq=False)
class Difference(Operator):
    wanted: Fraction

    @cached_property
    def interval(self) -> Fraction:
        return max(self.wanted, self.inputs[0].interval)

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        return (Line.up(self.interval / self.inputs[0].interval),)


class Interlace(Operator):
    @cached_property
    def interval(self) -> Fraction:
        left, right = (side.interval for side in self.inputs)
        return left * right / (left + right)

    @cached_property
    def width(self) -> int | None:
        left, right = (side.width for side in self.inputs)
        if left is not None and right is not None and left != right:
            raise SeriesError(
                f"the schemas do not match: an interlace needs as many fields on each side, but the left has "
                f"{left} and the right has {right}; project them to the same fields first"
            )
        return right if left is None else left

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        share = self.interval / self.inputs[0].interval
        return Line.down(share), Line.up(1 - share)

    def side_at(self, n: int) -> int:
        return int(self.lines[0].at(n) == self.lines[0].at(n + 1))

    def tuple_at(self, n: int, *readers: Reader) -> Row:
        side = self.side_at(n)
        return readers[side](self.lines[side].at(n))


@dataclass(frozen=True, eq=False)
class _Part(Operator):
    """One part of an interlace, given the interval of the other."""

    removed: Fraction

    @cached_property
    def interval(self) -> Fraction:
        whole = self.inputs[0].interval
        if self.removed <= whole:
            raise SeriesError(
                f"the interval {format_interval(self.removed)} is impossible for {type(self).__name__.lower()}: "
                f"the part removed must have a longer interval than the whole, which has {format_interval(whole)}"
            )
        return whole * self.removed / (self.removed - whole)


class Deinterlace(_Part):
    @cached_property
    def lines(self) -> tuple[Line, ...]:
        ratio = self.interval / self.removed
        return (Line.up(1 + ratio, ratio),)


class Residue(_Part):
    @cached_property
    def lines(self) -> tuple[Line, ...]:
        return (Line.down(1 + self.interval / self.removed),)


@dataclass(frozen=True, eq=False)
class Project(Operator):
    terms: tuple[Term, ...]

    @cached_property
    def width(self) -> int | None:
        return None if self.inputs[0].width is None else len(self.terms)

    @cached_property
    def _function(self) -> Callable[[Row], Row]:
        return row_function(self.terms)

    @property
    def only_chooses(self) -> bool:
        return all(isinstance(term, Column) for term in self.terms)

    def tuple_at(self, n: int, *readers: Reader) -> Row:
        return self._function(readers[0](n))


@dataclass(frozen=True, eq=False)
class Select(Operator):
    """It numbers the tuples that pass afresh, so it has no `tuple_at`."""

    test: Term | Callable[[Row], object]
    declared: Fraction

    @cached_property
    def interval(self) -> Fraction:
        return self.declared

    @cached_property
    def passes(self) -> Callable[[Row], object]:
        if callable(self.test):
            return self.test
        truth = term_function(self.test)
        return lambda row: truth(row) is True


@dataclass(frozen=True, eq=False)
class Agse(Operator):
    size: int
    step: int

    @cached_property
    def fields_in(self) -> int:
        return self.inputs[0].width or 1

    @cached_property
    def interval(self) -> Fraction:
        return self.inputs[0].interval * self.step / self.fields_in

    @cached_property
    def width(self) -> int | None:
        return None if self.inputs[0].width is None else self.size

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        return (Line.down(Fraction(self.step, self.fields_in)),)

    @property
    def last_lines(self) -> tuple[Line, ...]:
        return (Line.down(Fraction(self.step, self.fields_in), Fraction(self.size - 1, self.fields_in)),)

    def tuple_at(self, n: int, *readers: Reader) -> Row:
        first, skipped = divmod(n * self.step, self.fields_in)
        last = (n * self.step + self.size - 1) // self.fields_in
        fields = [field for row in map(readers[0], range(first, last + 1)) for field in row]
        return tuple(fields[skipped : skipped + self.size])


@dataclass(frozen=True, eq=False)
class Offset(Operator):
    by: int

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        return (Line(1, self.by, 1),)

    def tuple_at(self, n: int, *readers: Reader) -> Row:
        if n + self.by >= 0:
            return readers[0](n + self.by)
        if self.width is None:
            raise Ended
        return (None,) * self.width


@dataclass(frozen=True, eq=False)
class While(Operator):
    """The first input, for as long as the second has a tuple at `needed`.

    It is what remains where a law takes a series out of a plan, since that series may still end first.
    """

    needed: Line

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        return SAME, self.needed

    def tuple_at(self, n: int, *readers: Reader) -> Row:
        if (index := self.needed.at(n)) >= 0:
            readers[1](index)
        return readers[0](n)
