"""A query as it is written."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from reactor.base.errors import Span


@dataclass(frozen=True)
class Literal:
    span: Span
    value: float | str | bool


@dataclass(frozen=True)
class Fields:
    """`stream.name[place]`, of which only the name is required. `*` has no name."""

    span: Span
    stream: str | None
    name: str | None
    place: int | None = None


@dataclass(frozen=True)
class Formula:
    """`signs` holds a function's name, a sign before one operand, or the signs between them."""

    span: Span
    signs: tuple[str, ...]
    operands: tuple[Expression, ...]


Expression: TypeAlias = Literal | Fields | Formula


@dataclass(frozen=True)
class Named:
    """A source or an earlier stream. In rules, `owner` is the type or node before a dot."""

    span: Span
    owner: str | None
    name: str


@dataclass(frozen=True)
class Applied:
    """An operator, by the name of its method. `span` covers its sign and its numbers."""

    span: Span
    method: str
    inputs: tuple[Stream, ...]
    numbers: tuple[Fraction, ...]


@dataclass(frozen=True)
class Item:
    value: Expression
    name: str | None


@dataclass(frozen=True)
class Query:
    """`span` covers its name or else its SELECT. `text` is its tokens, without comments and spare spaces."""

    span: Span
    text: str
    name: str | None
    items: tuple[Item, ...]
    source: Stream
    test: Expression | None
    interval: Fraction | None


Stream: TypeAlias = Named | Applied | Query
