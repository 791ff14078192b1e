"""Turns a query into its plain plan: settles names, checks kinds and intervals, and changes no order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

from reactor.base.errors import Span, mistake_at, suggest
from reactor.series import operators, schemas, syntax
from reactor.series.intervals import SeriesError
from reactor.series.limits import MAX_FIELDS, MAX_FIELDS_READ, MAX_OPERATORS
from reactor.series.operators import Operator
from reactor.series.parser import FUNCTIONS, TOO_MANY_OPERATORS
from reactor.series.schemas import MIXED, Field, Schema
from reactor.series.terms import COMPARISONS, Arithmetic, Call, Column, Constant, Term

_DESCRIBED = {"number": "a number", "text": "text", "bool": "a condition"}
_LITERAL_KINDS = {float: "number", str: "text", bool: "bool"}


@dataclass(frozen=True)
class Planned:
    """`parts` are the two sides, if this is an interlace."""

    plan: Operator
    schema: Schema
    parts: tuple[Planned, ...] = ()


def source(key: object, interval: Fraction, schema: Schema, at_least: int = 0) -> Planned:
    return Planned(operators.Source((), key, interval, lambda: len(schema), at_least), schema)


def compile_query(query: syntax.Query, find: Callable[[syntax.Named], Planned | syntax.Query]) -> Planned:
    """`find` gives the source or the query that a name stands for. Both raise `LoadError`."""
    return _Compiler(find, query.span).stream(query)


class _Compiler:
    def __init__(self, find: Callable[[syntax.Named], Planned | syntax.Query], span: Span) -> None:
        self._find, self._span = find, span
        self._operators = self._fields = 0
        self._open: list[syntax.Query] = []

    def stream(self, stream: syntax.Stream) -> Planned:
        if isinstance(stream, syntax.Named):
            return self._named(stream)
        self._operators += 1
        if self._operators > MAX_OPERATORS:
            raise mistake_at(self._span, TOO_MANY_OPERATORS)
        if isinstance(stream, syntax.Query):
            planned = self._query(stream)
        else:
            inputs = tuple(map(self.stream, stream.inputs))
            try:
                planned = _applied(stream.method, inputs, stream.numbers)
                _ = planned.plan.interval
            except SeriesError as error:
                raise mistake_at(stream.span, str(error)) from None
        if len(planned.schema) > MAX_FIELDS:
            raise mistake_at(stream.span, f"a tuple may have at most {MAX_FIELDS:,} fields")
        self._count(len(planned.schema))
        return planned

    def _count(self, fields: int) -> None:
        self._fields += fields
        if self._fields > MAX_FIELDS_READ:
            message = f"this query handles more than the limit of {MAX_FIELDS_READ:,} fields for one tuple"
            raise mistake_at(self._span, message)

    def _named(self, named: syntax.Named) -> Planned:
        found = self._find(named)
        if isinstance(found, Planned):
            return found
        if any(found is query for query in self._open):
            raise mistake_at(named.span, f"the series `{named.name}` cannot be made from itself")
        return self.stream(found)

    def _query(self, query: syntax.Query) -> Planned:
        self._open.append(query)
        read = self.stream(query.source)
        self._open.pop()
        plan = read.plan
        if query.test is not None:
            test = self._of_kind(query.test, read.schema, "bool", "FILTER BY")
            plan = operators.Select((plan,), test, query.interval or plan.interval)
        chosen = [pair for item in query.items for pair in self._item(item, read.schema)]
        terms = tuple(term for term, _ in chosen)
        own = (query.name,) if query.name else ()
        schema = tuple(replace(field, streams=(*field.streams, *own)) for _, field in chosen)
        if terms == tuple(map(Column, range(len(read.schema)))):
            return Planned(
                plan, schema, read.parts if plan is read.plan and not any(i.name for i in query.items) else ()
            )
        return Planned(operators.Project((plan,), terms), schema)

    def _item(self, item: syntax.Item, schema: Schema) -> list[tuple[Term, Field]]:
        if not isinstance(item.value, syntax.Fields):
            term, kind = self._term(item.value, schema)
            return [(term, Field(item.name or " ".join(item.value.span.text.split()), kind))]
        places = self._places(item.value, schema)
        if item.name is None:
            return [(Column(place), schema[place]) for place in places]
        return [
            (Column(place), Field(item.name, schema[place].kind, place=n if len(places) > 1 else None))
            for n, place in enumerate(places)
        ]

    def _places(self, fields: syntax.Fields, schema: Schema) -> list[int]:
        """One field, all those of a window, or all that `*` stands for."""
        span, stream, name = fields.span, fields.stream, fields.name
        self._count(len(schema) // 50)  # Looking through a wide tuple is work too.
        places = [n for n, field in enumerate(schema) if stream is None or stream in field.streams]
        if not places:
            hint = suggest(str(stream), dict.fromkeys(each for field in schema for each in field.streams))
            raise mistake_at(span, f"no field here comes from `{stream}`{hint}")
        if name is not None:
            named = [n for n in places if schema[n].name == name]
            named = named or [n for n in places if name in schema[n].aliases]
            if not named:
                hint = suggest(name, dict.fromkeys(schema[n].name for n in places))
                raise mistake_at(span, f"there is no field `{name}`{hint}")
            places = named
            if len({schema[n].place for n in places}) < len(places) or (
                len(places) > 1 and any(schema[n].place is None for n in places)
            ):
                streams = list(dict.fromkeys(schema[n].streams[0] for n in places if schema[n].streams))
                hint = "rename one, as in `(SELECT a AS b FROM ...)`"
                if len(streams) > 1:
                    hint = "write " + " or ".join(f"`{each}.{name}`" for each in streams[:3])
                raise mistake_at(span, f"several fields are named `{name}`; {hint}")
        if fields.place is not None:
            if not -len(places) <= fields.place < len(places):
                raise mistake_at(span, f"`{name}` has the places 0 to {len(places) - 1}")
            places = [places[fields.place]]
        self._count(len(places))
        return places

    def _term(self, expression: syntax.Expression, schema: Schema) -> tuple[Term, str]:
        if isinstance(expression, syntax.Literal):
            return Constant(expression.value), _LITERAL_KINDS[type(expression.value)]
        if isinstance(expression, syntax.Fields):
            place, *more = self._places(expression, schema)
            if more:
                text = expression.span.text
                one = f", or take one, as in `{text}[0]`" if expression.name else ""
                message = f"`{text}` is {len(more) + 1} fields; aggregate them, as in `avg({text})`{one}"
                raise mistake_at(expression.span, message)
            return Column(place), schema[place].kind
        sign, parts = expression.signs[0], expression.operands
        if sign in COMPARISONS:
            return self._comparison(expression, schema), "bool"
        if sign in ("abs", "sqrt") and len(parts) > 1:
            raise mistake_at(expression.span, f"`{sign}` takes one argument")
        if sign in FUNCTIONS and sign not in ("abs", "sqrt"):
            return self._aggregate(expression, schema), "bool" if sign == "known" else "number"
        kind = "bool" if sign in ("&", "|", "!") else "number"
        operands = tuple(self._of_kind(part, schema, kind, f"`{sign}`") for part in parts)
        is_chain = kind == "number" and len(operands) > 1
        return Arithmetic(expression.signs, operands) if is_chain else Call(sign, operands), kind

    def _aggregate(self, formula: syntax.Formula, schema: Schema) -> Term:
        name = formula.signs[0]
        operands = []
        for part in formula.operands:
            for term, field in self._item(syntax.Item(part, None), schema):
                if name not in ("count", "known"):
                    _require(part.span, field.label, field.kind, "number", f"`{name}`")
                operands.append(term)
        return Call(name, tuple(operands))

    def _comparison(self, formula: syntax.Formula, schema: Schema) -> Term:
        sign = formula.signs[0]
        if sign not in ("=", "!="):
            return Call(
                sign, tuple(self._of_kind(part, schema, "number", f"`{sign}`") for part in formula.operands)
            )
        (left, left_kind), (right, right_kind) = (self._term(part, schema) for part in formula.operands)
        if left_kind != right_kind and MIXED not in (left_kind, right_kind):
            raise mistake_at(
                formula.span, f"cannot compare {_DESCRIBED[left_kind]} with {_DESCRIBED[right_kind]}"
            )
        return Call(sign, (left, right))

    def _of_kind(self, expression: syntax.Expression, schema: Schema, wanted: str, user: str) -> Term:
        term, kind = self._term(expression, schema)
        _require(expression.span, expression.span.text, kind, wanted, user)
        return term


def _require(span: Span, text: str, kind: str, wanted: str, user: str) -> None:
    if kind not in (wanted, MIXED):
        raise mistake_at(span, f"{user} needs {_DESCRIBED[wanted]}, but `{text[:40]}` is {_DESCRIBED[kind]}")


def _applied(method: str, inputs: tuple[Planned, ...], numbers: tuple[Fraction, ...]) -> Planned:
    plans, first = tuple(each.plan for each in inputs), inputs[0]
    match method:
        case "sum":
            return Planned(operators.Sum(plans), first.schema + inputs[1].schema)
        case "interlace":
            return Planned(
                operators.Interlace(plans), schemas.interlaced(first.schema, inputs[1].schema), inputs
            )
        case "agse":
            size, step = map(int, numbers)
            return Planned(operators.Agse(plans, size, step), schemas.windowed(first.schema, size, step))
        case "offset":
            return Planned(operators.Offset(plans, int(numbers[0])), first.schema)
        case "difference":
            return Planned(operators.Difference(plans, numbers[0]), first.schema)
    kept = int(method == "residue")
    plan = (operators.Residue if kept else operators.Deinterlace)(plans, numbers[0])
    recovers = first.parts and first.parts[1 - kept].plan.interval == numbers[0]
    return Planned(plan, first.parts[kept].schema if recovers else first.schema)
