"""Paths, conditions and aggregates, worked out afresh at every step. None is unknown."""

import math
import operator
import statistics
from dataclasses import dataclass, field
from fractions import Fraction

from tests.oracle.syntax import (
    Aggregate,
    Attribute,
    Binary,
    Exists,
    Held,
    Latch,
    Literal,
    Origin,
    Recent,
    Sequence,
    Unary,
    ValueOf,
    own_attributes,
)

OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


@dataclass(frozen=True)
class Run:
    stage: int
    started_ms: int
    waiting_since_ms: int


@dataclass
class Memory:
    """What one part of a rule remembers about one node."""

    value: bool | None = None
    last_known: dict = field(default_factory=dict)
    since_ms: int | None = None
    runs: list = field(default_factory=list)

    def note(self, key, value):
        """Keeps `value` if it is known, and returns the last known value before it."""
        before = self.last_known.get(key)
        if value is not None:
            self.last_known[key] = value
        return before


def binary(symbol, left, right):
    if symbol in ("&", "|"):
        decisive = symbol == "|"
        if decisive in (left, right):
            return decisive
        return None if None in (left, right) else not decisive
    if left is None or right is None or (symbol == "/" and right == 0):
        return None
    result = OPERATORS[symbol](left, right)
    return result if math.isfinite(result) else None


def exact_sum(values):
    """`math.fsum`, but for a partial sum that overflows, which would make the order matter."""
    try:
        return float(sum(map(Fraction, values)))
    except OverflowError:
        return None


def summarise(function, known, selected):
    match function:
        case "sum":
            return exact_sum(known)
        case "avg":
            return binary("/", exact_sum(known), len(known))
        case "min":
            return min(known)
        case "max":
            return max(known)
        case "median":
            return float(statistics.median(map(Fraction, known)))
        case "stddev":
            return statistics.pstdev(known)
        case "share":
            return known.count(True) / selected
    raise ValueError(function)


class Moment:
    """The site as one step left it. Each part's memory is brought up to date once, when first asked."""

    def __init__(self, world, memories, now_ms, written):
        self.world = world
        self.seen = world.seen
        self.memories = memories
        self.now_ms = now_ms
        self.written = written
        self.results = {}

    def wrote(self, node, expr):
        names = {name for target, name in self.written if target is node}
        return bool(names and names & own_attributes(expr))

    def verdict(self, step, node):
        if step.filter is None:
            return True
        if (step, node) not in self.results:
            memory = self.memories[step, node]
            value = self.value(step.filter, node)
            self.seen("a verdict kept while unknown", value is None and memory.value)
            self.results[step, node] = memory.value = memory.value if value is None else value
        return self.results[step, node]

    def select(self, path, start=None):
        """The nodes selected, and those that would be if the undecided were let through."""
        first = path.steps[0]
        from_site = start is None or path.slash or first.name
        key = path, None if from_site else start
        if key not in self.results:
            selected = possible = {start}
            for step in path.steps:
                if step is first and from_site:
                    selected = possible = set(self.world.of_type(step.type))
                else:
                    reached = {node: self.world.step(node, step.type) for node in possible}
                    selected = {found for node in selected for found in reached[node]}
                    possible = set().union(*reached.values())
                possible = {
                    node
                    for node in possible
                    if step.name in (None, node.name) and self.verdict(step, node) is not False
                }
                selected = {node for node in selected & possible if self.verdict(step, node)}
            self.results[key] = selected, possible
        return self.results[key]

    def aggregate(self, path, function, expr, start=None):
        selected, possible = self.select(path, start)
        if not selected:
            return 0.0 if function in ("count", "sum") and not possible else None
        if function == "count":
            return float(len(selected))
        known = [value for node in selected if (value := self.value(expr, node)) is not None]
        self.seen("a sum of more than 32", function in ("sum", "avg") and len(known) > 32)
        return summarise(function, known, len(selected)) if known else None

    def value(self, expr, node, origin=None, cancelled=False):
        """`cancelled` says that a latch around `expr` is being held off."""
        match expr:
            case Attribute(name):
                return node.values[name]
            case Literal(value):
                return value
            case Origin(name):
                return origin and origin.values[name]
            case Unary(symbol, operand):
                value = self.value(operand, node, origin, cancelled)
                if symbol == "known":
                    return value is not None
                return None if value is None else not value if symbol == "!" else -value
            case Binary(symbol, left, right):
                return binary(symbol, *(self.value(side, node, origin, cancelled) for side in (left, right)))
        if (expr, node) not in self.results:
            self.results[expr, node] = self._once(expr, node, cancelled)
        return self.results[expr, node]

    def _once(self, expr, node, cancelled):
        match expr:
            case Exists(path):
                selected, possible = self.select(path, node)
                self.seen("an undecided path", possible and not selected)
                return True if selected else None if possible else False
            case ValueOf(path, inner):
                selected, _ = self.select(path, node)
                self.seen("a value of several nodes", len(selected) > 1)
                return self.value(inner, *selected) if len(selected) == 1 else None
            case Aggregate(path, function, inner):
                return self.aggregate(path, function, inner, node)
        timed = {Held: self._held, Recent: self._recent, Latch: self._latch, Sequence: self._sequence}
        return timed[type(expr)](expr, node, self.memories[expr, node], cancelled)

    def _held(self, held, node, memory, cancelled):
        value = self.value(held.condition, node, None, cancelled)
        if value is False:
            memory.since_ms = None
        if not value:
            return value
        if memory.since_ms is None:
            memory.since_ms = self.now_ms
        self.seen("a hold running out", 0 < self.now_ms - memory.since_ms == held.duration_ms)
        return self.now_ms - memory.since_ms >= held.duration_ms

    def _recent(self, recent, node, memory, cancelled):
        value = self.value(recent.condition, node, None, cancelled)
        if memory.note("condition", value) and value is False:
            memory.since_ms = self.now_ms
        if value is not False or memory.since_ms is None:
            return value
        self.seen("`recent` running out", 0 < self.now_ms - memory.since_ms == recent.duration_ms)
        return self.now_ms - memory.since_ms < recent.duration_ms

    def _latch(self, latch, node, memory, cancelled):
        memory.note("off", self.value(latch.off, node, None, cancelled))
        off = memory.last_known.get("off")
        on = self.value(latch.on, node, None, cancelled or off is True)
        self.seen("a latch released", off and memory.value)
        if off:
            memory.value = False
        elif on and off is False:
            memory.value = True
        elif on is False and memory.value is None:
            memory.value = False
        return memory.value

    def _sequence(self, sequence, node, memory, cancelled):
        stages = sequence.stages
        values = [self.value(stage, node, None, cancelled) for stage in stages]
        became_true = [not memory.note(index, value) and value for index, value in enumerate(values)]
        if cancelled:
            self.seen("a sequence cancelled by a latch", memory.runs or memory.value)
            memory.runs, memory.value = [], False
            return False

        def is_hit(run):
            stage = stages[run.stage]
            if not values[run.stage]:
                return False
            if isinstance(stage, Held):
                return self.now_ms - run.waiting_since_ms >= stage.duration_ms
            return became_true[run.stage] or self.wrote(node, stage)

        if values[-1] is False:
            memory.value = False
        runs = [run for run in memory.runs if self.now_ms - run.started_ms < (sequence.limit_ms or math.inf)]
        self.seen("a run out of time", runs != memory.runs)
        runs = [Run(run.stage + 1, run.started_ms, self.now_ms) if is_hit(run) else run for run in runs]
        if any(run.stage == len(stages) for run in runs):
            self.seen("a sequence completed", True)
            self.seen("a long sequence completed", len(stages) > 2)
            self.seen("a sequence completed by a hold", isinstance(stages[-1], Held))
            runs, memory.value = [], True
        elif became_true[0]:
            runs.append(Run(1, self.now_ms, self.now_ms))
        # Runs stand in the order in which they started.
        memory.runs = [
            run for at, run in enumerate(runs) if all(later.stage != run.stage for later in runs[at + 1 :])
        ]
        self.seen("a run replaced by a later one", runs != memory.runs)
        return bool(memory.value)
