"""`Series`: the algebra as Python methods."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Any

from reactor.base.errors import brief, suggest
from reactor.series import operators
from reactor.series.intervals import Interval, SeriesError, exact_interval
from reactor.series.items import Items
from reactor.series.operators import Operator, Reader
from reactor.series.streaming import stream
from reactor.series.terms import Row


class Series:
    """Tuples, counted from 0, one every `interval` seconds. Nothing is read before it is needed.

    A tuple or a list is a tuple of fields, and any other item is a tuple of one. `fields` names them, as
    named tuples do. Where an input ends, a series ends before the first tuple that needs more of it.
    """

    def __init__(
        self, items: Iterable[Any], interval: Interval, *, fields: Sequence[str] | None = None
    ) -> None:
        if not isinstance(items, Iterable):
            raise SeriesError(f"a series is made from an iterable of items, not from {brief(items)}")
        if fields is not None and (isinstance(fields, str) or not fields):
            raise SeriesError(f"`fields` must be a list of names, such as ['power'], not {brief(fields)}")
        source = Items(items, None if fields is None else tuple(fields))
        self._plan: Operator = operators.Source((), source, exact_interval(interval), source.width)
        self._knows_width, self._knows_interval = source.is_at_hand, True

    @property
    def interval(self) -> Fraction:
        """After `agse` it depends on the number of fields, which may take a look at the first item."""
        return self._plan.interval

    def __iter__(self) -> Iterator[Row]:
        return _checked(self._plan, stream(self._plan, lambda source: source.key.rows()))

    def __repr__(self) -> str:
        return f"<Series every {self.interval} s>" if self._knows_interval else "<Series>"

    def sum(self, other: Series) -> Series:
        """Each tuple of the faster series, joined with the slower one's of that time. Our fields come first."""
        return self._derive(operators.Sum((self._plan, _plan_of(other))), other)

    def difference(self, interval: Interval) -> Series:
        """Thinned out to a longer interval, which undoes a sum. A shorter one changes nothing."""
        return self._derive(operators.Difference((self._plan,), exact_interval(interval)))

    def interlace(self, other: Series) -> Series:
        """The tuples of both, each at its own rate. They must have as many fields."""
        return self._derive(operators.Interlace((self._plan, _plan_of(other))), other)

    def deinterlace(self, interval: Interval) -> Series:
        """The left part of an interlace, given the interval of the right."""
        return self._derive(operators.Deinterlace((self._plan,), exact_interval(interval)))

    def residue(self, interval: Interval) -> Series:
        """The right part of an interlace, given the interval of the left."""
        return self._derive(operators.Residue((self._plan,), exact_interval(interval)))

    def project(self, *fields: int | str) -> Series:
        """The chosen fields, by position from 0 or by name."""
        if not fields:
            raise SeriesError("`project` needs at least one field")
        chosen = tuple(field if isinstance(field, str) else _whole("a field", field) for field in fields)
        return self._derive(_Choose((self._plan,), chosen))

    def select(self, test: Callable[[Row], object], interval: Interval) -> Series:
        """The tuples that pass the test, numbered afresh, at the interval declared."""
        if not callable(test):
            raise SeriesError(f"`select` needs a function of a tuple, not {brief(test)}")
        return self._derive(operators.Select((self._plan,), test, exact_interval(interval)))

    def agse(self, size: int, step: int) -> Series:
        """Windows of `size` fields of the flattened series, `step` fields apart, oldest first."""
        size, step = _whole("the size", size), _whole("the step", step)
        if min(size, step) < 1:
            raise SeriesError(f"the size and the step of `agse` must be 1 or more, not {size} and {step}")
        return self._derive(operators.Agse((self._plan,), size, step))

    def offset(self, k: int) -> Series:
        """Without the first k tuples. A negative k delays: that many tuples of `None` come first."""
        return self._derive(operators.Offset((self._plan,), _whole("an offset", k)))

    def _derive(self, plan: Operator, other: Series | None = None) -> Series:
        """Raises at once whatever can be told without taking an item from an iterator."""
        inputs = (self, other or self)
        series = Series.__new__(Series)
        series._plan = plan
        series._knows_width = all(each._knows_width for each in inputs)
        series._knows_interval = all(each._knows_interval for each in inputs) and (
            series._knows_width or not isinstance(plan, operators.Agse)
        )
        _ = series._knows_interval and plan.interval, series._knows_width and plan.width
        return series


@dataclass(frozen=True, eq=False)
class _Choose(Operator):
    """A projection whose fields are looked up only once the input's are known."""

    chosen: tuple[int | str, ...]

    @cached_property
    def width(self) -> int | None:
        return None if self.inputs[0].width is None else len(self.places)

    @cached_property
    def places(self) -> list[int]:
        names = _names(self.inputs[0])
        return [_place(field, names) for field in self.chosen]

    def tuple_at(self, n: int, *readers: Reader) -> Row:
        return tuple(map(readers[0](n).__getitem__, self.places))


def _place(field: int | str, names: tuple[str | None, ...]) -> int:
    if isinstance(field, int):
        if not -len(names) <= field < len(names):
            raise SeriesError(f"there is no field {field}: the fields are numbered 0 to {len(names) - 1}")
        return field
    if field not in names:
        hint = suggest(field, filter(None, names)) or "; give its position, or name the series' `fields`"
        raise SeriesError(f"there is no field `{field}`{hint}")
    if names.count(field) > 1:
        raise SeriesError(f"several fields are named `{field}`; give its position")
    return names.index(field)


def _names(plan: Operator) -> tuple[str | None, ...]:
    match plan:
        case operators.Source(key=Items() as items):
            return items.names()
        case operators.Agse():
            return (None,) * plan.size
        case operators.Sum():
            return _names(plan.inputs[0]) + _names(plan.inputs[1])
        case operators.Interlace():
            left, right = map(_names, plan.inputs)
            return left or right
        case operators.Residue(inputs=(operators.Interlace(inputs=(first, second)),)) if (
            first.interval == plan.removed
        ):
            return _names(second)
        case _Choose():
            return tuple(map(_names(plan.inputs[0]).__getitem__, plan.places))
    return _names(plan.inputs[0])


def _checked(plan: Operator, rows: Iterator[Row]) -> Iterator[Row]:
    _ = plan.width, plan.interval
    yield from rows


def _plan_of(other: object) -> Operator:
    if not isinstance(other, Series):
        raise SeriesError(f"expected a Series, not {brief(other)}; write Series(items, interval)")
    return other._plan


def _whole(what: str, number: object) -> int:
    if isinstance(number, Fraction) and number.denominator == 1:
        return number.numerator
    if isinstance(number, bool) or not isinstance(number, Integral):
        raise SeriesError(f"{what} must be a whole number, not {brief(number)}")
    return int(number)
