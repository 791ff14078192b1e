"""The ends of rules that call actions.

A rule keeps a record of its last call to each node, or pair, since that entered. The record is what stops a
call from being repeated, and what makes an `else` due.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from reactor.engine import plan
from reactor.engine.network import Network
from reactor.engine.operator import Operator
from reactor.engine.outputs import Output
from reactor.engine.pairs import Relation
from reactor.engine.ports import Port
from reactor.engine.reports import Record, Report
from reactor.engine.terms import ColumnOf, compile_arguments
from reactor.site.values import AT_REST, Value, format_name

_NO_ORIGIN = -1


class _Call(NamedTuple):
    action: str
    fields: tuple[str, ...]
    args: tuple[Value, ...]


class _Invocation:
    def __init__(self, spec: plan.Invocation, column_of: ColumnOf) -> None:
        self._spec = spec
        self._evaluate = compile_arguments(spec.arguments, column_of)
        self._written_nulls = spec.arguments.count(plan.UNKNOWN)

    def due(self, row: int, origin: int, last: _Call | None) -> _Call | None:
        """The call to make now, given the last one since the node entered."""
        spec, values = self._spec, self._evaluate(row, origin)
        for index in spec.events:
            if values[index] == AT_REST:
                values[index] = None
        if last is not None and (last.action, last.fields) != (spec.action, spec.fields):
            last = None  # The rule was edited to do something else.
        if last is not None and spec.once:
            return None
        if values.count(None) > self._written_nulls and (last is None or spec.action != "set"):
            return None
        call = _Call(spec.action, spec.fields, tuple(values))
        return call if call != last or self.carries_press(call) else None

    def carries_press(self, call: _Call) -> bool:
        return any(call.args[index] is not None for index in self._spec.events)


class _Caller(Report):
    _port: Port

    def __init__(
        self, network: Network, inputs: Mapping[str, Operator], rule: str, spec: plan.Calls | plan.PairCalls
    ) -> None:
        super().__init__(network, inputs, rule, spec.domain)
        origins = spec.origins if isinstance(spec, plan.PairCalls) else None
        column_of = self.column_of(spec.domain, origins)
        self._origin_type = None if origins is None else origins.type
        self._origin_table = self.table(origins or spec.domain)
        self._first = _Invocation(spec.first, column_of)
        self._otherwise = None if spec.otherwise is None else _Invocation(spec.otherwise, column_of)
        self._acted_on: dict[int, _Call] = {}

    def _call_first(self, item: Hashable, row: int, origin: int, last: _Call | None) -> _Call | None:
        call = self._first.due(row, origin, last)
        if call is not None:
            self._acted_on[row] = call
            self._output(row, origin, call, is_else=False)
            if self._first.carries_press(call):
                self.network.wake_in_follow_up(self._port, item)
        return call

    def _call_else(self, row: int, origin: int) -> None:
        if self._otherwise is None or not self._alive[row]:
            return
        if call := self._otherwise.due(row, origin, None):
            self._output(row, origin, call, is_else=True)
        else:
            node = self._names[row]
            message = f"its `else` was not called on {format_name(node)}, because an argument is unknown"
            self.network.outputs.append(
                Output(self.network.now_ms, self.rule, "problem", node, message, is_else=True)
            )

    def _output(self, row: int, origin: int, call: _Call, *, is_else: bool) -> None:
        network = self.network
        origin_name = None if origin == _NO_ORIGIN else self._origin_table.names[origin]
        network.outputs.append(
            Output(
                network.now_ms,
                self.rule,
                "action",
                self._names[row],
                action=call.action,
                args=call.args,
                fields=call.fields,
                origin=origin_name,
                is_else=is_else,
            )
        )
        if call.action == "set":
            network.needs_follow_up = True

    def _record(self, row: int, call: _Call, origin: str | None = None) -> Record:
        return Record(self._names[row], call.args, call.action, call.fields, self._origin_type, origin)

    def records(self) -> list[Record]:
        return [self._record(row, call) for row, call in sorted(self._acted_on.items())]

    def owed(self) -> list[str]:
        return [] if self._otherwise is None else sorted(self._names[row] for row in self._acted_on)


class Calls(_Caller):
    def __init__(self, network: Network, inputs: Mapping[str, Operator], rule: str, spec: plan.Calls) -> None:
        super().__init__(network, inputs, rule, spec)
        self._selected = self.compile(spec.domain, spec.selected)
        self._port = self.new_port(spec.domain, self._judge, [spec.selected, *spec.first.arguments])

    def _judge(self, row: int) -> None:
        if self._alive[row] and self._selected(row):
            self._call_first(row, row, _NO_ORIGIN, self._acted_on.get(row))
        elif self._acted_on.pop(row, None):
            self._call_else(row, _NO_ORIGIN)

    def _adopt(self, row: int, record: Record) -> None:
        if record.action is not None:
            self._acted_on[row] = _Call(record.action, record.fields, record.values)
            self._port.wake(row)


class PairCalls(_Caller):
    def __init__(
        self, network: Network, inputs: Mapping[str, Operator], rule: str, spec: plan.PairCalls
    ) -> None:
        super().__init__(network, inputs, rule, spec)
        self._members_of: dict[int, set[int]] = {}
        self._origins_of: dict[int, set[int]] = {}
        self._last: dict[tuple[int, int], _Call] = {}
        self._before_edit: dict[int, _Call] = {}
        """Calls made when the rule paired its nodes otherwise. They count as each pair's for one step."""
        self._else_per_pair = spec.otherwise is not None and bool(_origin_attributes(spec.otherwise))
        self.new_port(spec.origins, self._origin_changed, _origin_attributes(spec.first))
        self.new_port(spec.domain, self._member_changed, spec.first.arguments)
        self._port = network.new_port(self._judge)
        self._left_port = network.new_port(self._member_left)
        relation = inputs[spec.pairs]
        assert isinstance(relation, Relation)
        relation.subscribe(self, self._paired)
        for origin, row in relation.pairs():
            self._paired(origin, row, 1)

    def _paired(self, origin: int, row: int, sign: int) -> None:
        for index, key, other in ((self._members_of, origin, row), (self._origins_of, row, origin)):
            if sign > 0:
                index.setdefault(key, set()).add(other)
            else:
                index[key].remove(other)
                if not index[key]:
                    del index[key]
        self._port.wake((origin, row))

    def _origin_changed(self, origin: int) -> None:
        for row in self._members_of.get(origin, ()):
            self._port.wake((origin, row))

    def _member_changed(self, row: int) -> None:
        for origin in self._origins_of.get(row, ()):
            self._port.wake((origin, row))

    def _judge(self, pair: tuple[int, int]) -> None:
        origin, row = pair
        if origin in self._origins_of.get(row, ()):
            last = self._last.get(pair) or self._before_edit.get(row)
            if call := self._call_first(pair, row, origin, last) or last:
                self._last[pair] = call
            return
        if self._last.pop(pair, None) is not None and self._else_per_pair:
            self._call_else(row, origin)
        self._left_port.wake(row)

    def _member_left(self, row: int) -> None:
        self._before_edit.pop(row, None)
        if row in self._acted_on and row not in self._origins_of:
            del self._acted_on[row]
            if not self._else_per_pair:
                self._call_else(row, _NO_ORIGIN)

    def records(self) -> list[Record]:
        names = self._origin_table.names
        pairs = [self._record(row, call, names[origin]) for (origin, row), call in sorted(self._last.items())]
        return pairs + super().records()

    def owed(self) -> list[str]:
        return sorted({self._names[row] for _, row in self._last}) if self._else_per_pair else super().owed()

    def _adopt(self, row: int, record: Record) -> None:
        if record.action is None:
            return
        call = _Call(record.action, record.fields, record.values)
        if record.origin is None:
            self._acted_on[row] = call
            self._left_port.wake(row)
            if record.origin_type != self._origin_type:
                self._before_edit[row] = call
        elif (origin := self.network.row_named(self._origin_table, record.origin)) is not None:
            self._last[origin, row] = call
            self._port.wake((origin, row))


def _origin_attributes(invocation: plan.Invocation) -> list[plan.Attr]:
    found = (leaf for argument in invocation.arguments for leaf in plan.leaves(argument))
    return [plan.Attr(leaf.name) for leaf in found if isinstance(leaf, plan.Attr) and leaf.of_origin]
