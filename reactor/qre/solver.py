"""Finds an item that passes some conditions and fails others, or shows that there is none.

A variable is only ever compared with constants, so a few samples stand for all its values. The search gives
one variable after another each of its samples, and is therefore exact.
"""

import math
from collections.abc import Iterable, Sequence
from enum import Enum
from fractions import Fraction
from itertools import count, pairwise
from typing import Any, TypeAlias

from reactor.qre.conditions import ALWAYS, NEVER, ORDERS, TRUTH, Condition, Test, Variable, all_of
from reactor.qre.limits import Budget

Example: TypeAlias = dict[Variable, Any]
"""An item, as the values of the variables that matter."""

Guard: TypeAlias = frozenset[int]
"""The numbers of conditions that an item must pass. `~n` says that it must fail the n-th."""


class _Other:
    def __repr__(self) -> str:
        return "<anything else>"


class Solver:
    """`universe` is what every item is known to pass."""

    def __init__(self, universe: Condition, budget: Budget) -> None:
        self.budget = budget
        self.conditions: list[Condition] = []
        self.universe = universe
        self._numbers: dict[Condition, int] = {}
        self._by_identity: dict[int, int] = {}
        self._examples: dict[tuple[Guard, bool], Example | None] = {}

    def number(self, condition: Condition) -> int:
        """Equal conditions share a number. The caller must keep the condition alive."""
        if id(condition) not in self._by_identity:
            number = self._numbers.setdefault(condition, len(self.conditions))
            self.conditions[number : number + 1] = [condition]
            self._by_identity[id(condition)] = number
        return self._by_identity[id(condition)]

    def guard(self, conditions: Iterable[Condition]) -> Guard:
        return frozenset(map(self.number, conditions))

    def example(self, guard: Guard, *, certain: bool = False) -> Example | None:
        """An item that may pass the guard or, if `certain`, that does whatever the opaque variables are."""
        self.budget.spend(1)
        if (guard, certain) not in self._examples:
            parts = [self.conditions[n] if n >= 0 else ~self.conditions[~n] for n in sorted(guard)]
            self._examples[guard, certain] = self._search(all_of([*parts, self.universe]), certain)
        return self._examples[guard, certain]

    def _search(self, condition: Condition, certain: bool) -> Example | None:
        waiting: list[tuple[Condition, Example]] = [(condition, {})]
        tried: set[Condition] = set()
        while waiting:
            condition, example = waiting.pop()
            if condition is ALWAYS:
                return example
            if condition is NEVER or condition in tried:
                continue
            tried.add(condition)
            tests = [test for test in condition.tests() if not (certain and test.variable.opaque)]
            self.budget.spend(4 + condition.size)
            if not tests:
                continue
            variable = tests[0].variable
            own = [test for test in tests if test.variable == variable]
            for value in reversed(_samples(variable, own)):
                self.budget.spend(1 + condition.size)
                if (rest := condition.given(variable, value)) is not NEVER:
                    waiting.append((rest, example | {variable: value}))
        return None

    def letters(self, numbers: Iterable[int], *, certain: bool) -> list[Guard]:
        """Every way in which an item can pass some of these conditions and fail the rest."""
        guards: list[Guard] = [frozenset()]
        for number in numbers:
            split = (guard | {literal} for guard in guards for literal in (number, ~number))
            guards = [guard for guard in split if self.example(guard, certain=certain) is not None]
        return guards


def _samples(variable: Variable, tests: list[Test]) -> Sequence[Any]:
    constants = list(dict.fromkeys(test.constant for test in tests if test.sign != TRUTH))
    if variable.samples is not None:
        return variable.samples([each for each in constants if each is not None])
    signs = {test.sign for test in tests}
    numbers = [each for each in constants if isinstance(each, int | float) and each == each]
    texts = [each for each in constants if isinstance(each, str)]
    samples = list(constants)
    if TRUTH in signs:
        samples += [True, False]
        numbers, texts = numbers and [*numbers, 0], texts and [*texts, ""]
    if numbers:
        samples += around_numbers(numbers)
    if texts:
        samples += [*(text + end for end in "x\0" for text in texts), ""] if signs & {*ORDERS} else []
        samples.append(other_text(texts))
    for member in constants:
        if isinstance(member, Enum):
            samples += type(member)
    return [*samples, _Other()]


def around_numbers(constants: Iterable[float]) -> list[float]:
    """The constants, and a number in each gap between and beyond them, as round a one as fits."""
    ordered = sorted(set(constants))
    samples = list(ordered)
    for low, high in pairwise([-math.inf, *ordered, math.inf]):
        inside = [low + 1, high - 1]
        if all(isinstance(end, float) or abs(end) < 2**1000 for end in (low, high)):
            inside += [low / 2 + high / 2, math.nextafter(low, high), math.nextafter(high, low)]
        if isinstance(low, int) and isinstance(high, int):
            inside.append(Fraction(low + high, 2))  # type: ignore[arg-type]
        samples += [number for number in inside if low < number < high][:1]
    return samples


def other_text(texts: Sequence[str]) -> str:
    return next(text for number in count() if (text := f"other{number or ''}") not in texts)
