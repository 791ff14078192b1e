"""Intervals, as exact fractions of a second. Floating point would give wrong indices."""

import re
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import TypeAlias

from reactor.base.errors import InputError, brief
from reactor.series.limits import MAX_INTERVAL_CHARS

Interval: TypeAlias = int | float | str | Fraction | Decimal

_UNITS = {
    "us": Fraction(1, 1_000_000),
    "ms": Fraction(1, 1000),
    "min": Fraction(60),
    "s": Fraction(1),
    "h": Fraction(3600),
    "d": Fraction(86_400),
}
_AMOUNT = r"(?:[0-9]+/0*[1-9][0-9]*|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?)"
_PART = re.compile(rf"((?>{_AMOUNT})) ?({'|'.join(_UNITS)}) ?")
_WRITTEN = re.compile(rf"([-+]?)(?:({_AMOUNT})|(?:{_PART.pattern})+)")


class SeriesError(InputError):
    """Series that do not fit each other, or an argument that makes no series."""


def exact_interval(given: object) -> Fraction:
    """Seconds. A float counts as it is written, so 0.001 is 1/1000. Raises `SeriesError`."""
    if isinstance(given, Rational) and not isinstance(given, bool):
        interval: Fraction | None = Fraction(given)
    else:
        interval = _read(str(given)) if isinstance(given, str | float | Decimal) else None
    if interval is None:
        raise SeriesError(
            f"expected an interval in seconds, such as 2, 0.001, 2/3 or 100ms, not {brief(given)}"
        )
    if interval <= 0:
        raise SeriesError(
            f"an interval must be greater than zero, and this one is {format_interval(interval)}"
        )
    return interval


def _read(text: str) -> Fraction | None:
    text = re.sub(" ?/ ?", "/", text.strip())
    written = _WRITTEN.fullmatch(text) if len(text) <= MAX_INTERVAL_CHARS else None
    if written is None:
        return None
    parts = [(written[2], "s")] if written[2] else _PART.findall(text)
    total = sum((Fraction(amount) * _UNITS[unit] for amount, unit in parts), Fraction(0))
    return -total if written[1] == "-" else total


def format_interval(interval: Fraction) -> str:
    """As a query would write it: 2s, 100ms or 2/3s."""
    in_ms = interval * 1000
    return f"{in_ms}ms" if interval.denominator > 1 and in_ms.denominator == 1 else f"{interval}s"
