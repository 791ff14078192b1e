"""Looks for real items where the solver must give up, by working opaque variables out from chosen values.

What it finds is certain. That it finds nothing proves nothing, so it gives up early.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from reactor.qre.conditions import ALWAYS, NEVER, Condition, Variable
from reactor.qre.limits import MAX_TRIAL_STEPS, MAX_TRIALS_PER_ITEM, Budget
from reactor.qre.solver import Example, Solver


class Derivation(NamedTuple):
    """How an opaque variable follows from `inputs` that are free to take any value.

    Each input has a function from the constants at stake, the formula's own `constants` among them, to the
    values worth trying. `item` makes an item of values for the inputs.
    """

    inputs: Mapping[Variable, Callable[[list[Any]], Sequence[Any]]]
    constants: Sequence[Any]
    item: Callable[[Example], Any]


class Trials(Solver):
    """It numbers conditions as `solver` does, and has a budget of its own."""

    def __init__(self, solver: Solver, derivations: Mapping[Variable, Derivation]) -> None:
        super().__init__(solver.universe, Budget(MAX_TRIAL_STEPS))
        self.conditions, self._derivations = solver.conditions, derivations

    def _search(self, condition: Condition, certain: bool) -> Example | None:
        if super()._search(condition, False) is None:
            return None
        constants = [test.constant for test in condition.tests()]
        constants += [each for derived in self._derived(condition).values() for each in derived.constants]
        waiting: list[tuple[Condition, Example]] = [(condition, {})]
        values: dict[Variable, Sequence[Any]] = {}
        for _ in range(MAX_TRIALS_PER_ITEM):
            if not waiting:
                break
            condition, example = waiting.pop()
            if (condition := self._given(condition, example)) is NEVER:
                continue
            if derivation := next(iter(self._derived(condition).values()), None):
                variable = next(each for each in derivation.inputs if each not in example)
                if variable not in values:
                    values[variable] = derivation.inputs[variable](constants)
                self.budget.spend(len(values[variable]))
                waiting += [(condition, example | {variable: value}) for value in reversed(values[variable])]
            elif (rest := {} if condition is ALWAYS else super()._search(condition, True)) is not None:
                return example | rest
        return None

    def _derived(self, condition: Condition) -> dict[Variable, Derivation]:
        variables = (test.variable for test in condition.tests())
        return {each: self._derivations[each] for each in variables if each in self._derivations}

    def _given(self, condition: Condition, example: Example) -> Condition:
        """What is left to decide once the example's last value is chosen, and all that follows from it."""
        chosen = list(example.items())[-1:]
        for variable, derivation in self._derived(condition).items():
            if derivation.inputs.keys() <= example.keys():
                chosen.append((variable, variable.read(derivation.item(example))))
        for variable, value in chosen:
            self.budget.spend(4 + condition.size)
            condition = condition.given(variable, value)
        return condition
